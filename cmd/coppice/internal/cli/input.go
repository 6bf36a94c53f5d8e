package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/coppice/coppice/runner/textfile"
)

// readPrompt joins args, or reads stdin for a lone "-".
func readPrompt(ctx context.Context, args []string) (string, error) {
	if prompt := strings.Join(args, " "); prompt != "-" {
		return prompt, nil
	}
	prompt, err := readStdin(ctx)
	return string(prompt), err
}

func readStdin(ctx context.Context) ([]byte, error) {
	// A read from the terminal cannot be interrupted, and nothing has started yet.
	defer context.AfterFunc(ctx, func() { os.Exit(int(exitInterrupted)) })()
	content, err := textfile.Read(os.Stdin, textfile.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	return content, nil
}

// readJSON returns standard JSON for a flag's value, which is an object or a file's path.
func readJSON(value string) (content []byte, err error) {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		content, err = textfile.Decode([]byte(value))
	} else {
		content, err = textfile.ReadFile(value, textfile.MaxBytes)
	}
	if err != nil {
		return nil, err
	}
	content, _, err = textfile.JSON(content)
	return content, err
}
