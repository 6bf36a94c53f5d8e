package audit_test

import (
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coppice/coppice/audit"
)

var someFiles = fstest.MapFS{
	"src/a.go": {}, "docs/release.md": {}, "a.md": {}, "a.txt,b.txt": {}, "'quoted'": {}, "~me/x": {}, "tab\tname": {},
}

func TestMistypedPatternsAreNamed(t *testing.T) {
	for why, patterns := range map[string][]string{
		"control":    {"docs\release.md", "src\new", "\tests", "!src\build", "src\ndocs"},
		"invisible":  {"\ufeffsrc", "src\u200b", "my\u00a0file", "src\u200d/a.go", "src/\ufffd"},
		"quotes":     {`"src"`, `'src/**'`, "`src`", "“src”", `["src", "docs"]`, `!"src"`},
		"several":    {"src,docs", "src, docs", "*.go,*.md", "new/a.go;new/b.go", "src docs", "*.go *.md", "src,", "src,lib"},
		"drive":      {`C:\repo\src`, "c:/repo", "file:///repo"},
		"expanded":   {"~", "~/repo/src", "$HOME/src", "${PWD}/src", `%CD%\src`},
		"pathspec":   {":(glob)src", ":!src"},
		"expression": {"^src/", `.*\.go$`, "src|docs"},
		"wildcard":   {"./...", "src/..."},
		"escape":     {`app/\[id\]`, `my\ file`},
		"space":      {"! src", "src /a.go", "*.{md, txt}"},
		"line":       {"src/a.go:12", "src # the code"},
	} {
		for _, pattern := range patterns {
			err := audit.CheckTyping(someFiles, "", pattern)
			if err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), strconv.Quote(pattern)) {
				t.Errorf("%q: error %v, want one that names it, with %q", pattern, err, why)
			}
		}
	}
}

func TestOddPatternsThatCanMatchAreTaken(t *testing.T) {
	for _, pattern := range []string{
		"a.txt,b.txt", "'quoted'", "~me/x", "tab\tname", "src\n", " src ", `src\win\**`, "*.{md,txt}", "app/[...slug]/*.tsx",
		"Hello, world.md", "my notes/a.md", "docs/My Notes/a.md", "routes/$id.tsx", "routes/$", "~$draft.docx", "*~", "it's.md",
		"#notes#", "C#/a.cs", "a:b", "می\u200cخواهم", "new\u3000名", "!src/gen", "app/(group)/**", "src copy", "[,]x", "**/.*",
	} {
		if err := audit.CheckTyping(someFiles, "", pattern); err != nil {
			t.Error(err)
		}
	}
}
