package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// HTTPToken makes the token on first use.
func (s *Store) HTTPToken() (token, file string, err error) {
	file = s.path("http-token")
	if err := s.Init(); err != nil {
		return "", file, err
	}
	unlock, err := s.lock(context.Background(), "http-token")
	if err != nil {
		return "", file, err
	}
	defer unlock()
	data, err := os.ReadFile(file)
	token = strings.TrimSpace(string(data))
	if token == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = rand.Text()
		err = replaceFile(file, []byte(token+"\n"))
	}
	return token, file, err
}
