package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/textfile/textfiletest"
)

func savedFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "as saved")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASchemaReadsTheSameOrIsRefused(t *testing.T) {
	const schema = "\n{ // mine\n\"title\": \"café\",\n}\n"
	values := []string{schema}
	for _, saved := range textfiletest.Readable(schema) {
		values = append(values, savedFile(t, saved))
	}
	for _, value := range values {
		if got, err := readJSON(value); err != nil || string(got) != `{"title":"café"}` {
			t.Errorf("%s: %s, %v", value, got, err)
		}
	}
	for saved, want := range map[string]string{
		"{\n\"title\": \"caf\xe9\"}":  "line 2: it is not UTF-8",
		"{\"type\": 1,\n\"type\": 2}": `line 2: the key "type" is repeated`,
	} {
		if _, err := readJSON(savedFile(t, saved)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v, want %q", saved, err, want)
		}
	}
}

func TestAPromptOnStdinReadsTheSameOrIsRefused(t *testing.T) {
	const prompt = "Say\n\ncafé.\n"
	read := func(saved string) (string, error) {
		file, err := os.Open(savedFile(t, saved))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
		os.Stdin = file
		return readPrompt(t.Context(), []string{"-"})
	}
	for form, saved := range textfiletest.Readable(prompt) {
		if got, err := read(saved); err != nil || got != prompt {
			t.Errorf("%s: %q, %v", form, got, err)
		}
	}
	for form, saved := range textfiletest.Unreadable(prompt) {
		if _, err := read(saved); !strings.HasPrefix(fmt.Sprint(err), "stdin: line ") {
			t.Errorf("%s: %v", form, err)
		}
	}
}
