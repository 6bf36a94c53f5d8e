package runner_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// continue_task is also an argument, so it counts only inside a sentence.
var toolWords = regexp.MustCompile(`\b((general|explore|watch|diff|merge|discard|plan)_task|(batch|wait|list)_tasks|` +
	`list_(models|agents)|review_changes|digest_files)\b|worktree: true| continue_task|continue_task `)

func TestTheCoreNamesNoTool(t *testing.T) {
	files := token.NewFileSet()
	var check func(node ast.Node) bool
	check = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field: // a tag holds the help that goes into a tool's schema
			ast.Inspect(node.Type, check)
			return false
		case *ast.BasicLit:
			if word := toolWords.FindString(node.Value); word != "" {
				t.Errorf("%s: %q is a face's word; use a task.Problem's next steps", files.Position(node.Pos()), word)
			}
		}
		return true
	}
	for _, root := range []string{".", "../worktree", "../audit"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			ast.Inspect(file, check)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
