package secret

import (
	"bytes"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/coppice/coppice/runner/text"
)

const (
	// TextLimit is the size up to which files are compared line by line. Larger ones match only as a whole.
	TextLimit = 256 << 10
	// textBudget bounds the text that Originals holds, however much is included.
	textBudget = 4 << 20
)

var (
	comment     = text.Pattern(`^(#|//|;|/?\*|<!--)`)
	assignment  = text.Pattern(`\w["']?\s*[=:]\s*["']?\w`)
	licenceName = text.Pattern(`(?i)^(licen[cs]e|copying|notice)([.-]|$)`)
)

// Originals are files that must stay out of git. They recognise copies of themselves, edited ones too.
// The zero value has none.
type Originals struct {
	paths  map[string]bool
	bySize map[int64][]*original
	byLine map[string][]*original
	values valueIndex
	held   int64
}

type original struct {
	// path is from the checkout's root, and file is where it is on disk.
	path, file string
	lines      int
}

// Add takes in files and folders of a checkout. What cannot be read is passed over, as are installed packages and
// caches, whose files a project may well have too.
func (o *Originals) Add(root string, paths []string) {
	if o.paths == nil {
		o.paths, o.bySize, o.byLine = map[string]bool{}, map[int64][]*original{}, map[string][]*original{}
	}
	for _, top := range paths {
		if slices.ContainsFunc(strings.Split(top, "/"), isPackageFolder) {
			continue
		}
		start := filepath.Join(root, top)
		_ = filepath.WalkDir(start, func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && (isPackageFolder(entry.Name()) || isCache(file)):
				return filepath.SkipDir
			case !entry.IsDir() && !licenceName().MatchString(entry.Name()):
				o.addFile(path.Join(top, filepath.ToSlash(file[len(start):])), file, file == start)
			}
			return nil //nolint:nilerr // what cannot be read was not copied to the task either
		})
	}
}

func isPackageFolder(name string) bool {
	return slices.Contains([]string{"node_modules", "site-packages", "vendor", "Pods", "__pycache__", ".git"}, name)
}

func isCache(dir string) bool {
	return slices.ContainsFunc([]string{"CACHEDIR.TAG", "pyvenv.cfg"}, func(marker string) bool {
		_, err := os.Lstat(filepath.Join(dir, marker))
		return err == nil
	})
}

// addFile reads a file that was named by itself, or as a credential, even when the budget is spent.
func (o *Originals) addFile(name, file string, named bool) {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return
	}
	found := &original{path: name, file: file}
	if info.Size() <= TextLimit && (o.held < textBudget || named || ByName(name) != "") {
		content, _ := os.ReadFile(file)
		for _, value := range secretValues(string(content), ByName(name) != "") {
			o.values.add(value, name)
		}
		lines := tellingLines(content)
		for line := range lines {
			o.byLine[line] = append(o.byLine[line], found)
		}
		found.lines, o.held = len(lines), o.held+info.Size()
		if found.lines == 0 && countWordCharacters(string(content)) < shortestSecret(name) {
			return
		}
	} else if info.Size() < 64 {
		return // it may be trivial
	}
	o.paths[name], o.bySize[info.Size()] = true, append(o.bySize[info.Size()], found)
}

// shortestSecret is the number of letters and digits below which a file is trivial, like {} or a version.
func shortestSecret(name string) int {
	if ByName(name) != "" {
		return 4
	}
	return 32
}

// tellingLines returns the lines that two unrelated files are unlikely to share.
func tellingLines(content []byte) map[string]bool {
	lines := map[string]bool{}
	for raw := range bytes.Lines(content) {
		line := strings.TrimPrefix(string(bytes.TrimSpace(raw)), "export ")
		if !comment().MatchString(line) && (countWordCharacters(line) >= 10 || assignment().MatchString(line)) {
			lines[line] = true
		}
	}
	return lines
}

func countWordCharacters(s string) (count int) {
	for _, c := range s {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			count++
		}
	}
	return count
}

// Empty reports whether there is nothing to copy.
func (o *Originals) Empty() bool { return len(o.paths) == 0 }

// BackedUpAs returns the original of which a file is a backup by its name, or "".
func (o *Originals) BackedUpAs(file string) string {
	if name := backupSuffix().ReplaceAllString(file, ""); name != file && o.paths[name] {
		return name
	}
	return ""
}

// SameAs returns the original with exactly this size and SHA-256, or "".
func (o *Originals) SameAs(size int64, digest []byte) string {
	for _, candidate := range o.bySize[size] {
		if bytes.Equal(digestOf(candidate.file), digest) {
			return candidate.path
		}
	}
	return ""
}

func digestOf(file string) []byte {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	digest := sha256.New()
	_, _ = io.Copy(digest, f)
	return digest.Sum(nil)
}

// CopiedInto returns the original that the lines which a file has gained come from, or "". They do if most of them
// are most of that original. An example shares much with the real file by design, so it must have all of that.
func (o *Originals) CopiedInto(file string, before, after []byte) string {
	had, gained, shared := tellingLines(before), 0, map[*original]int{}
	var sources []string
	for line := range tellingLines(after) {
		if had[line] {
			continue
		}
		gained++
		for _, source := range o.byLine[line] {
			shared[source]++
		}
	}
	for source, count := range shared {
		if 2*count > gained && (count == source.lines || 2*count > source.lines && !exampleName().MatchString(file)) {
			sources = append(sources, source.path)
		}
	}
	if len(sources) == 0 {
		return ""
	}
	return slices.Min(sources)
}
