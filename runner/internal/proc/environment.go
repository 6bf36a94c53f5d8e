package proc

import (
	"os"
	"strings"
)

// An Environment is the exact environment to send to a detached process, since the shell that detaches it adds some
// variables and drops others. It holds bytes, because JSON would alter a string that is not UTF-8.
type Environment [][]byte

// NewEnvironment converts variables of the form NAME=value.
func NewEnvironment(variables []string) (env Environment) {
	for _, variable := range variables {
		env = append(env, []byte(variable))
	}
	return env
}

// Apply replaces this process's whole environment.
func (env Environment) Apply() {
	os.Clearenv()
	for _, variable := range env {
		name, value, _ := strings.Cut(string(variable), "=")
		_ = os.Setenv(name, value)
	}
}
