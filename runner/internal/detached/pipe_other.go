//go:build !unix

package detached

import (
	"errors"
	"os"
)

func makePipe(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func hasReader(string) bool             { return false }
func writeToPipe(string)                {}
