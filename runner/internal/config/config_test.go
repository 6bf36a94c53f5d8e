package config

import (
	"os"
	"path/filepath"
	"testing"
	"unicode/utf16"
)

func TestWaitForEachClient(t *testing.T) {
	c := Config{File: File{ClientWaitMS: map[string]int{"Codex": 280_000, "codex-old": 1, "cursor": 0}}}
	for client, want := range map[string]int{
		"claude-code": 0, "claude-ai": 50_000, "gemini-cli-mcp-client": 570_000, "antigravity-client": 170_000, "opencode": 50_000,
		"codex-mcp-client": 280_000, "codex-old": 1, "cursor-vscode": 0, "": 0,
	} {
		if got := c.WaitFor(client); (got == nil) != (want == 0) || got != nil && *got != want {
			t.Errorf("%q: %v, want %d", client, got, want)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const crlf = "# é\r\nallow_commands = [\"\"\"a\r\nb\"\"\"]\r\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{crlf, "\ufeff" + crlf, string(wide)} {
		path := filepath.Join(t.TempDir(), "config.toml")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		var f File
		if err := DecodeFile(path, &f); err != nil || f.AllowCommands[0] != "a\nb" {
			t.Errorf("%q: %+v, %v", saved, f, err)
		}
	}
}
