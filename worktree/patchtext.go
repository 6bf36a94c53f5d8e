package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/linediff"
)

// versions has the ids of a file before and after a change, and "" where there is no file.
type versions struct{ before, after string }

func (c Change) versions() (v versions) {
	if c.Status != 'A' && !c.WasSubmodule() {
		v.before = c.OldID
	}
	if c.Status != 'D' && !c.Submodule() {
		v.after = c.NewID
	}
	return v
}

// A header is the lines of a section before its content.
type header struct {
	// lines has the ids in full, which a binary patch needs. names has the two lines that go above hunks.
	lines, names string
}

func parseHeader(section []byte, v versions) header {
	top, rest, _ := bytes.Cut(section, []byte("\nindex "))
	ids, _, _ := bytes.Cut(rest, []byte("\n"))
	_, mode, _ := strings.Cut(string(ids), " ")
	none := strings.Repeat("0", max(len(v.before), len(v.after)))
	index := fmt.Sprintf("index %s..%s %s", cmp.Or(v.before, none), cmp.Or(v.after, none), mode)

	// The first line has both names as git quotes them. They are equally long, except in a rename.
	both, _, _ := strings.Cut(string(top[len(sectionStart):]), "\n")
	width := len(both) / 2
	if _, from, renamed := strings.Cut(string(top), "\nrename from "); renamed {
		width = len("a/") + strings.IndexByte(from, '\n')
	}
	name := func(quoted, id string) string {
		if id == "" {
			return "/dev/null"
		} else if strings.Contains(quoted, " ") {
			return quoted + "\t"
		}
		return quoted
	}
	return header{
		lines: fmt.Sprintf("%s\n%s\n", top, strings.TrimSpace(index)),
		names: fmt.Sprintf("--- %s\n+++ %s\n", name(both[:width], v.before), name(both[width+1:], v.after)),
	}
}

// countLargeTexts counts the lines of the files that git calls binary only because they are large.
func (p *patcher) countLargeTexts(ctx context.Context, changes []Change) error {
	texts := map[string]*Change{}
	var paths []string
	for i, c := range changes {
		if !c.Binary {
			continue
		}
		if text, err := p.isCountable(c.versions()); err != nil {
			return err
		} else if text {
			texts[c.Path], paths = &changes[i], append(paths, c.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	const fieldsOfOne = 3 // path, attribute, value
	found, err := p.repo.Git().StdinFields(paths).Fields(ctx, "check-attr", "-z", "--stdin", "diff")
	for ; err == nil && len(found) >= fieldsOfOne; found = found[fieldsOfOne:] {
		if c := texts[found[0]]; found[2] != "unset" || p.Omit != nil {
			lines, err := p.compare(c.versions())
			if err != nil {
				return err
			}
			c.Added, c.Deleted = lines.Counts()
			c.Binary = false
		}
	}
	return err
}

func (p *patcher) isCountable(v versions) (bool, error) {
	if p.Omit != nil {
		return p.isText(v)
	}
	_, text, err := p.sniff(v)
	return text, err
}

func (p *patcher) isLarge(v versions) (bool, error) {
	for _, id := range []string{v.before, v.after} {
		if size, err := p.after.Size(id); err != nil || size > git.LargeFile {
			return err == nil, err
		}
	}
	return false, nil
}

// sniff reports whether either version is large and, only then, whether both are text by git's rule.
func (p *patcher) sniff(v versions) (large, text bool, err error) {
	if large, err = p.isLarge(v); !large {
		return false, false, err
	}
	text, err = p.isText(v)
	return true, text, err
}

func (p *patcher) isText(v versions) (bool, error) {
	for _, id := range []string{v.before, v.after} {
		const sniffed = 8000
		start, err := io.ReadAll(io.LimitReader(p.after.Open(id), sniffed))
		if err != nil || bytes.IndexByte(start, 0) >= 0 {
			return false, err
		}
	}
	return true, nil
}

func (p *patcher) compare(v versions) (*linediff.Diff, error) {
	if v.before == v.after {
		return &linediff.Diff{}, nil
	}
	return linediff.Compare(p.before.Open(v.before), p.after.Open(v.after))
}

func (p *patcher) writeText(out io.Writer, head header, v versions) error {
	lines, err := p.compare(v)
	if err != nil {
		return err
	}
	if added, deleted := lines.Counts(); added+deleted == 0 {
		head.names = "" // an empty file
	}
	if _, err := io.WriteString(out, head.lines+head.names); err != nil {
		return err
	}
	return lines.WriteHunks(out, p.before.Open(v.before), p.after.Open(v.after))
}

var errNotUTF8 = encoding.ErrInvalidUTF8

func (p *patcher) writeUTF8(head header, v versions) error {
	valid := transform.NewWriter(p.out, encoding.UTF8Validator)
	return errors.Join(p.writeText(valid, head, v), valid.Close())
}

func (p *patcher) writeToRead(head header, v versions) error {
	large, text, err := p.sniff(v)
	if err != nil {
		return err
	}
	if large && !text {
		return nil
	}
	return p.writeText(p.out, head, v)
}
