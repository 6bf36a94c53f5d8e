package worktree

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A value of contents.Files begins with one of these.
const (
	plainFile      = "-"
	executableFile = "x"
)

// filesToCopy reads the user's hooks, ignore rules and attributes, and the keys of filters such
// as git-crypt. hooksDir is their core.hooksPath, if that is absolute.
func (r Repo) filesToCopy(hooksDir string, config map[string]string, exclude []string) map[string]string {
	const largestKeyFolder = 1 << 20
	files := map[string]string{}
	for _, name := range []string{"info/exclude", "info/attributes", "info/grafts"} {
		files[name] = readPrivateFile(filepath.Join(r.CommonDir, name))
	}
	for _, path := range exclude {
		files["info/exclude"] = cmp.Or(files["info/exclude"], plainFile) + "\n/" + ignoreSyntax.Replace(path) + "\n"
	}
	copyFolder := func(name, source string) {
		_ = fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".sample") {
				files[name+"/"+path] = readPrivateFile(filepath.Join(source, path))
			}
			return nil
		})
	}
	for _, filter := range filterNames(config) {
		for _, gitDir := range []string{r.CommonDir, r.GitDir} {
			if folder := filepath.Join(gitDir, filter); SizeOf(folder, largestKeyFolder) <= largestKeyFolder {
				copyFolder(filter, folder)
			}
		}
	}
	source := cmp.Or(hooksDir, filepath.Join(r.CommonDir, "hooks"))
	if hooksDir == "" {
		copyFolder("hooks", source)
	}
	// A hook that lives elsewhere may need the files beside it, so it is called where it is. A link would let
	// the task write to it.
	hooks, _ := os.ReadDir(source)
	for _, hook := range hooks {
		file := filepath.Join(source, hook.Name())
		elsewhere := hooksDir != "" || hook.Type() == fs.ModeSymlink || isSymlink(source)
		if info, err := os.Stat(file); err == nil && elsewhere && !info.IsDir() && info.Mode()&0o111 != 0 {
			files["hooks/"+hook.Name()] = executableFile + "#!/bin/sh\nexec " + shellQuote(file) + " \"$@\"\n"
		}
	}
	return files
}

var ignoreSyntax = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

func isSymlink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// readPrivateFile returns a value for contents.Files, or "" for anything but a file that can be read.
func readPrivateFile(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	if info.Mode()&0o111 != 0 {
		return executableFile + string(content)
	}
	return plainFile + string(content)
}

func (r Repo) followFiles(given, users map[string]string) error {
	// The task may have put links in the folder, and none may lead a write out of it.
	root, err := os.OpenRoot(r.privateDir())
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	own := map[string]string{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(given)), maps.Keys(users)) {
		own[name] = readPrivateFile(filepath.Join(r.privateDir(), name))
	}
	for name, file := range toFollow(given, users, own) {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if file == "" {
			continue
		}
		mode := fs.FileMode(0o600)
		if strings.HasPrefix(file, executableFile) {
			mode = 0o700
		}
		if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(name, []byte(file[1:]), mode); err != nil {
			return err
		}
	}
	return nil
}
