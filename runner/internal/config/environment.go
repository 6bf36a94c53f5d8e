package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// An environment reads variables and collects what is wrong with them. An empty
// variable counts as unset.
type environment struct{ err error }

func (e *environment) reject(name, wanted string) {
	e.err = errors.Join(e.err, fmt.Errorf("%s must be %s, not %q", name, wanted, os.Getenv(name)))
}

func (e *environment) text(name, fallback string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(name)), fallback)
}

func (e *environment) number(name string, fallback, least, most int) int {
	value := e.text(name, "")
	if value == "" {
		return fallback
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		e.reject(name, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return n
}

func (e *environment) flag(name string) bool {
	on, err := strconv.ParseBool(strings.ToLower(e.text(name, "0")))
	if err != nil {
		e.reject(name, "1, true, 0 or false")
	}
	return on
}

func (e *environment) path(name, fallback string) string {
	value := e.text(name, fallback)
	if value == "" {
		return ""
	}
	path, err := filepath.Abs(ExpandHome(value))
	if err != nil {
		e.reject(name, "an absolute path")
	}
	return path
}

func (e *environment) dir(name string) string {
	path := e.path(name, "")
	if info, err := os.Stat(path); path != "" && (err != nil || !info.IsDir()) {
		e.reject(name, "a folder that exists")
	}
	return path
}
