package worktree

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/worktree/internal/git"
)

// A PatchForm says how a patch shows each file.
type PatchForm int

const (
	// NoPatch asks for the changes alone.
	NoPatch PatchForm = iota
	// ToApply is a patch that git apply takes, binary files included. A text file that is not UTF-8 is given in
	// binary form too, so that the patch survives JSON.
	ToApply
	// ToRead shows every file as text, so that no attribute can hide one. It leaves out only large binary files.
	ToRead
)

// A PatchRequest names the changes under Paths, or all of them.
type PatchRequest struct {
	From, To TreeID
	Paths    []string
	Form     PatchForm
	// Omit, if set, picks the changes that are listed and counted, but not in the patch. Lines are then counted even
	// in a text that an attribute has git take for binary.
	Omit func(Change) bool
	// Reader, if set, saves a process.
	Reader *Reader
}

// Patch lists changes with renames and line counts, and returns their patch. Memory grows with neither the patch nor
// the size of a file: git goes through the small text files, and this process through the others.
func (r Repo) Patch(ctx context.Context, req PatchRequest) ([]Change, *io.SectionReader, error) {
	p := patcher{PatchRequest: req, repo: r, out: &spool{stateDir: r.StateDir}, before: r.Reader(ctx), after: req.Reader}
	defer p.before.Close()
	if p.after == nil {
		p.after = r.Reader(ctx)
		defer p.after.Close()
	}
	err := p.run(ctx)
	return p.changes, p.out.reader(), err
}

// A patcher completes what git says of a diff.
type patcher struct {
	PatchRequest
	repo    Repo
	changes []Change
	out     *spool
	// before and after read the two versions of a file side by side.
	before, after *Reader
	binary        binaryWriter
	// onlyEdits says that git gives no section for a file that comes or goes.
	onlyEdits bool
}

func (p *patcher) run(ctx context.Context) (err error) {
	count := func(fromGit *bufio.Reader) (err error) {
		if p.changes, err = readCounted(fromGit); err != nil {
			return err
		}
		return p.countLargeTexts(ctx, p.changes)
	}
	if p.From == p.To {
		return nil
	} else if p.Form == NoPatch {
		return p.diffTree(ctx, count, "--raw", "--numstat")
	}
	if p.onlyEdits, err = p.largeFileComesOrGoes(ctx); err != nil {
		return err
	}
	if !p.onlyEdits {
		return p.diffTree(ctx, func(fromGit *bufio.Reader) error {
			if err := count(fromGit); err != nil {
				return err
			}
			return p.write(fromGit)
		}, "--raw", "--numstat", "-p")
	}
	if err := p.diffTree(ctx, count, "--raw", "--numstat"); err != nil {
		return err
	}
	return p.diffTree(ctx, p.write, "-p", "--diff-filter=MR")
}

// largeFileComesOrGoes looks for what git would load whole for a patch, whatever its settings.
func (p *patcher) largeFileComesOrGoes(ctx context.Context) (bool, error) {
	changes, err := p.repo.Changes(ctx, p.From, p.To)
	for _, c := range changes {
		if c.Status == 'M' {
			continue
		}
		if large, err := p.isLarge(c.versions()); large || err != nil {
			return large, err
		}
	}
	return false, err
}

// diffTree gives read git's output as it comes.
func (p *patcher) diffTree(ctx context.Context, read func(*bufio.Reader) error, flags ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := p.repo.diffing().Config("core.quotePath=true", "diff.suppressBlankEmpty=false").
		Start(running, diffTree(p.From, p.To, p.Paths, append(flags, "-z", "-M")...)...)
	if err != nil {
		return err
	}
	if err = read(stream.Reader); err != nil && !errors.Is(err, io.EOF) { // if git's output ends early, git says why
		stop()
		_ = stream.Close()
		return cmp.Or(context.Cause(ctx), err)
	}
	return cmp.Or(stream.Close(), err)
}

func (p *patcher) write(fromGit *bufio.Reader) error {
	var section bytes.Buffer
	for i := range p.changes {
		c, start := &p.changes[i], p.out.size
		for _, part := range c.sections() {
			if p.onlyEdits && (part.Status == 'A' || part.Status == 'D') {
				describe(part, &section)
			} else if err := readSection(fromGit, &section); err != nil {
				return fmt.Errorf("git diff-tree: the patch of %q: %w", c.Path, err)
			}
			if p.Omit != nil && p.Omit(*c) {
				continue
			}
			if err := p.writeSection(section.Bytes(), part.versions(), c.Binary); err != nil {
				return err
			}
		}
		c.PatchSize = p.out.size - start
	}
	return nil
}

// sections returns what each section of the change's patch shows. A change of type is a deletion and an addition.
func (c Change) sections() []Change {
	if c.Status != 'T' {
		return []Change{c}
	}
	deleted, added := c, c
	deleted.Status, added.Status = 'D', 'A'
	return []Change{deleted, added}
}

// describe makes the section that git gives for a file which comes or goes, if it takes it for binary.
func describe(c Change, section *bytes.Buffer) {
	before, after := patchName("a/"+c.Path), patchName("b/"+c.Path)
	verb, mode, id := "new", c.NewMode, c.NewID
	if c.Status == 'D' {
		verb, mode, id = "deleted", c.OldMode, c.OldID
	}
	section.Reset()
	_, _ = fmt.Fprintf(section, "%s%s %s\n%s file mode %s\nindex ..\n", sectionStart, before, after, verb, mode)
	if mode != git.GitlinkMode {
		section.WriteString(contentLeftOut + "differ\n")
		return
	}
	v, hunk := versions{after: id}, "@@ -0,0 +1 @@\n+"
	if c.Status == 'D' {
		v, hunk = versions{before: id}, "@@ -1 +0,0 @@\n-"
	}
	head := parseHeader(section.Bytes(), v)
	section.Reset()
	section.WriteString(head.lines + head.names + hunk + "Subproject commit " + id + "\n")
}

// patchName quotes a name if git would.
func patchName(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"', c == '\\':
			escaped.Write([]byte{'\\', c})
		case c < ' ', c > '~':
			_, _ = fmt.Fprintf(&escaped, `\%03o`, c)
		default:
			escaped.WriteByte(c)
		}
	}
	if escaped.Len() == len(name) {
		return name
	}
	return `"` + escaped.String() + `"`
}

const contentLeftOut = "Binary files "

const sectionStart = "diff --git "

// readSection reads up to the start of the next section.
func readSection(patch *bufio.Reader, section *bytes.Buffer) error {
	for section.Reset(); ; {
		piece, err := patch.ReadSlice('\n')
		if section.Write(piece); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return err
		}
		if next, _ := patch.Peek(len(sectionStart)); len(next) == 0 || string(next) == sectionStart {
			return nil
		}
	}
}

// writeSection passes on a section of git's, or makes it anew if git left out the content or that is not UTF-8.
func (p *patcher) writeSection(section []byte, v versions, binary bool) error {
	lastLine := section[bytes.LastIndexByte(section[:len(section)-1], '\n')+1:]
	leftOut := bytes.HasPrefix(lastLine, []byte(contentLeftOut))
	if !leftOut && (p.Form == ToRead || utf8.Valid(section)) {
		_, err := p.out.Write(section)
		return err
	}
	head, start := parseHeader(section, v), p.out.size
	if p.Form == ToRead {
		return p.writeToRead(head, v)
	}
	if leftOut && !binary {
		if err := p.writeUTF8(head, v); !errors.Is(err, errNotUTF8) {
			return err
		}
		p.out.size = start
	}
	return p.writeBinary(head, v)
}
