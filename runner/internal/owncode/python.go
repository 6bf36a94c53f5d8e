package owncode

import (
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/mkdir"
)

//go:embed sitecustomize.py
var siteCustomize string

func isVenv(dir string) bool { return exists(filepath.Join(dir, "pyvenv.cfg")) }

// redirectPython leads every Python's editable installs to the worktree. It also puts a layer over each active
// virtual environment, so that what a task installs reaches neither the user nor another task.
func (m Move) redirectPython(e *Environment, dir, scratch string) error {
	path := filepath.SplitList(e.get("PATH"))
	var venvs []string
	for _, bin := range append(slices.Clone(path), filepath.Join(e.get("VIRTUAL_ENV"), "bin")) {
		venv := filepath.Dir(filepath.Clean(bin))
		if filepath.IsAbs(venv) && isVenv(venv) && !within(m.To, venv) && !slices.Contains(venvs, venv) {
			venvs = append(venvs, venv)
		}
	}
	if len(venvs) == 0 && !m.hasPython(dir) {
		return nil
	}
	home := config.Resolve(config.ExpandHome("~"))
	from := slices.DeleteFunc(slices.Clone(m.From), func(root string) bool { return within(root, home) })
	move := text.JSON(map[string]any{"from": text.List(from), "to": m.To, "siblings": m.Siblings, "state": m.State})
	redirect := filepath.Join(scratch, "coppice-python", "sitecustomize.py")
	if err := writeIfChanged(redirect, strings.Replace(siteCustomize, "MOVE = {}", "MOVE = "+string(move), 1)); err != nil {
		return err
	}
	e.prepend("PYTHONPATH", filepath.Dir(redirect))
	for _, venv := range venvs {
		layer := filepath.Join(scratch, "venv-"+digest(venv+m.To))
		if err := m.makeLayer(venv, layer, redirect); err != nil {
			return fmt.Errorf("make a layer over the virtual environment %s: %w", venv, err)
		}
		e.Writable = append(e.Writable, layer)
		if filepath.Clean(e.get("VIRTUAL_ENV")) == venv {
			e.set("VIRTUAL_ENV", layer)
		}
		// The environment's own folder stays behind the layer's, for programs that are installed later.
		if i := slices.IndexFunc(path, func(bin string) bool { return filepath.Dir(filepath.Clean(bin)) == venv }); i >= 0 {
			path = slices.Insert(path, i, filepath.Join(layer, "bin"))
		}
	}
	e.set("PATH", joinList(path))
	return nil
}

func (m Move) hasPython(dir string) bool {
	for folder := range Folders(m.To, dir) {
		if slices.ContainsFunc(folder.Names, func(name string) bool {
			return name == "pyproject.toml" || name == "setup.cfg" || strings.HasSuffix(name, ".py")
		}) {
			return true
		}
	}
	return false
}

// makeLayer makes a virtual environment that has all of another's packages and programs, unless it is there.
func (m Move) makeLayer(venv, layer, redirect string) error {
	if exists(layer) {
		return nil
	}
	draft, err := os.MkdirTemp(filepath.Dir(layer), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	files := map[string]string{"pyvenv.cfg": readSmall(filepath.Join(venv, "pyvenv.cfg"))}
	sites, _ := fs.Glob(os.DirFS(venv), "lib/*/site-packages")
	for _, site := range sites {
		// The name comes last in order, so that what the task installs comes first.
		files[site+"/zz-coppice.pth"] = fmt.Sprintf(
			"import site; site.addsitedir(%+q); exec(open(%+q, 'rb').read(), {'__name__': 'coppice'})\n",
			filepath.Join(venv, site), redirect)
	}
	if err := os.Mkdir(filepath.Join(draft, "bin"), 0o700); err != nil {
		return err
	}
	toLayer := Move{From: []string{venv, config.Resolve(venv)}, To: layer, State: layer}
	programs, _ := os.ReadDir(filepath.Join(venv, "bin"))
	for _, program := range programs {
		name := filepath.Join("bin", program.Name())
		if script := readSmall(filepath.Join(venv, name)); script != "" && program.Type().IsRegular() {
			files[name] = m.script(toLayer.script(script))
		} else if err := os.Symlink(config.Resolve(filepath.Join(venv, name)), filepath.Join(draft, name)); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := mkdir.All(filepath.Dir(filepath.Join(draft, name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(draft, name), []byte(content), 0o700); err != nil {
			return err
		}
	}
	if err := os.Rename(draft, layer); err != nil && !exists(layer) {
		return err
	}
	return nil
}

// script is Text for a script, in which a path is the interpreter, a quoted string or a word of the shell's.
func (m Move) script(content string) string {
	const longestInterpreter = 120
	spans := m.Mentions(content)
	if len(spans) == 0 {
		return content
	}
	first, rest, _ := strings.Cut(content, "\n")
	if spans[0][0] == len("#!") && strings.HasPrefix(first, "#!") && strings.Contains(first[spans[0][1]:], "/python") {
		name, options, _ := strings.Cut(first[spans[0][1]:], " ")
		if interpreter := m.To + name; needsQuotes().MatchString(interpreter) || len(interpreter) > longestInterpreter {
			// To sh this runs Python, and to Python it is a string.
			return "#!/bin/sh\n'''exec' \"" + inDoubleQuotes.Replace(interpreter) + "\" " + options + " \"$0\" \"$@\"\n' '''\n" +
				m.script(rest)
		}
	}
	return replace(content, spans, func(start int) string {
		line := content[strings.LastIndexByte(content[:start], '\n')+1 : start]
		switch {
		case !needsQuotes().MatchString(m.To):
			return m.To
		case strings.Count(line, `"`)%2 == 1:
			return inDoubleQuotes.Replace(m.To)
		case strings.Count(line, "'")%2 == 1:
			return strings.ReplaceAll(m.To, "'", `'"'"'`) // Python and sh both join strings that touch
		}
		return Quote(m.To)
	})
}
