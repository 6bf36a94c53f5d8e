package propose

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
)

// The keys of the entries.
const (
	keySetup   = "setup"
	keyVerify  = "verify"
	keyAllow   = "allow_commands"
	keyCache   = "cache"
	keyInclude = "include"
)

// A draft is all that is proposed for a repository, whatever settings it has.
type draft struct {
	repo     repository
	projects []task.FoundProject
	entries  []task.InitEntry
	warnings []string
}

// A plan is what is proposed for one project. Its folders and files are relative to the repository's root.
type plan struct {
	dir, tool     string
	setup, checks []step
	allowed       []reasoned
	// caches are proposed only if git ignores them.
	caches []reasoned
	// outputs are the folders that its commands fill, which git should ignore.
	outputs []string
	// madeLock is a lock file that is not committed, and that setup cannot be kept from making.
	madeLock string
	// includes are proposed only if they exist and git ignores them.
	includes []reasoned
	// needs are the files without which its commands fail.
	needs []string
}

// A step is a command and the folder that it runs in.
type step struct{ dir, command, why string }

// A reasoned is a command, a folder or a file, with the reason to propose it.
type reasoned struct{ value, why string }

// newDraft looks at a checkout, for a user who is in dir.
func newDraft(ctx context.Context, checkout worktree.Repo, dir string) (*draft, error) {
	repo, err := readRepository(ctx, checkout, dir)
	if err != nil {
		return nil, err
	}
	d := &draft{repo: repo}
	plans := d.withMake(slices.Concat(d.goPlans(), d.nodePlans(), d.pythonPlans(), d.cargoPlans(), d.mavenPlans(), d.gradlePlans()))
	d.includeEnvFiles(".")
	var uncommitted []string
	for _, p := range d.nearest(plans) {
		d.take(ctx, p)
		uncommitted = append(uncommitted, slices.DeleteFunc(p.needs, repo.isCommitted)...)
	}
	if len(uncommitted) > 0 {
		d.warn("a merge's check gets only committed files, so commit these before the first merge: %s", text.Some(uncommitted))
	}
	if len(d.projects) > 0 && len(d.under(keyVerify)) == 0 {
		d.warn("no tests were found, so no verify is proposed")
	}
	return d, ctx.Err()
}

// nearest keeps the projects that the user is in, and then those nearest the root: every task sets all of them up.
func (d *draft) nearest(plans []plan) []plan {
	const most = 12
	rank := func(p plan) int {
		if holds(p.dir, d.repo.cwd) {
			return 0
		}
		return depth(p.dir)
	}
	if len(plans) <= most {
		return plans
	}
	slices.SortStableFunc(plans, func(a, b plan) int { return rank(a) - rank(b) })
	var left []string
	for _, p := range plans[most:] {
		left = append(left, p.dir)
	}
	d.warn("only %d projects are proposed for, so these are neither set up nor checked: %s", most, text.Some(left))
	return plans[:most]
}

func (d *draft) take(ctx context.Context, p plan) {
	d.projects = append(d.projects, task.FoundProject{Dir: p.dir, Tool: p.tool})
	d.addSteps(keySetup, p.setup)
	d.addSteps(keyVerify, p.checks)
	for _, command := range p.allowed {
		d.add(keyAllow, command.value, command.why)
	}
	for _, folder := range p.caches {
		if len(pool.Cacheable(ctx, d.repo.checkout, []string{folder.value})) > 0 && !strings.ContainsAny(folder.value, `*?\`) {
			d.add(keyCache, folder.value, folder.why)
		}
	}
	for _, folder := range p.outputs {
		if !d.repo.ignores(ctx, folder+"/") {
			d.warn("git does not ignore %s, so what %s writes there can become part of a task's work; add it to .gitignore",
				folder, p.tool)
		}
	}
	if p.madeLock != "" && !d.repo.ignores(ctx, p.madeLock) {
		d.warn("%s is not committed, so one that a task changes would conflict with one of yours; "+
			"have %s make it and commit it, or add it to .gitignore", p.madeLock, p.tool)
	}
	d.includeEnvFiles(p.dir)
	for _, file := range p.includes {
		d.include(file.value, file.why)
	}
}

func (d *draft) addSteps(key string, steps []step) {
	for _, s := range steps {
		d.add(key, s.line(), s.why)
		words := strings.Fields(s.command)
		program := words[slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })]
		if _, err := exec.LookPath(program); err != nil && !strings.HasPrefix(program, "./") {
			d.warn("%s is not on PATH, and the proposed commands need it", program)
		}
	}
}

// line is the step as it runs from the root. The ./ keeps CDPATH from leading to another checkout.
func (s step) line() string {
	if s.dir == "." {
		return s.command
	}
	return fmt.Sprintf("(cd %s && %s)", text.Quote("./"+s.dir), s.command)
}

func (d *draft) add(key, value, why string) {
	if !slices.ContainsFunc(d.entries, func(e task.InitEntry) bool { return e.Key == key && e.Value == value }) {
		d.entries = append(d.entries, task.InitEntry{Key: key, Value: value, Why: why})
	}
}

func (d *draft) under(key string) []task.InitEntry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e task.InitEntry) bool { return e.Key != key })
}

func (d *draft) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(d.warnings, warning) {
		d.warnings = append(d.warnings, warning)
	}
}

// stateOf says whether anything at the root has that name.
func (d *draft) stateOf(name string) task.InitFileState {
	if _, err := d.repo.checkout.Lstat(name); err == nil {
		return task.InitKept
	}
	return task.InitProposed
}

func (p *plan) file(name string) string { return path.Join(p.dir, name) }

func (p *plan) install(command, why string) { p.setup = append(p.setup, step{p.dir, command, why}) }
func (p *plan) check(command, why string)   { p.checks = append(p.checks, step{p.dir, command, why}) }
func (p *plan) allow(command, why string)   { p.allowed = append(p.allowed, reasoned{command, why}) }

// isLocked reports whether a command may insist on a lock file. A merge's check gets only a committed one.
func (d *draft) isLocked(lock string) bool { return d.repo.has(lock) && d.repo.isCommitted(lock) }

func (d *draft) warnOfUnreadable(manifest string, err error) {
	d.warn("%s cannot be read, so nothing is proposed for it: %s", manifest, text.Line(err.Error(), 200))
}
