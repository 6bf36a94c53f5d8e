package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Token returns the secret in a file of the state folder, and makes it on first use.
func (s *Store) Token(name string) (token, file string, err error) {
	file = s.path(name)
	if err := s.Init(); err != nil {
		return "", file, err
	}
	unlock, err := s.lock(context.Background(), name)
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
