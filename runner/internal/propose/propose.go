// Package propose works out a repository's settings from its manifests, lock files and scripts, and runs none of
// them. It may import project and the packages below it.
package propose

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Init proposes the settings of the repository that the request's folder is in, and writes them if it is asked to.
func Init(ctx context.Context, s *store.Store, req task.InitRequest) (*task.Init, error) {
	p, dir, err := open(ctx, s, req)
	if err != nil {
		return nil, err
	}
	d, err := newDraft(ctx, p.Checkout, dir)
	if err != nil {
		return nil, err
	}
	patterns, err := p.Includes()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", project.IncludeName, err)
	}
	reply := &task.Init{
		Root: p.Checkout.Root, Projects: text.List(d.projects), Warnings: text.List(d.warnings),
		Files: []task.InitFile{}, Uncommitted: []string{},
	}
	for _, file := range []task.InitFile{d.configFile(p.File), d.includeFile(patterns)} {
		if file.State == task.InitProposed && len(file.Entries) == 0 {
			continue
		}
		if file.State == task.InitProposed && req.Write {
			if err := create(p.Checkout.Abs(file.Name), file.Text); err != nil {
				return nil, err
			}
			file.State = task.InitWritten
		}
		reply.Files = append(reply.Files, file)
		if file.State != task.InitProposed && !d.repo.isCommitted(file.Name) && !d.repo.ignores(ctx, file.Name) {
			reply.Uncommitted = append(reply.Uncommitted, file.Name)
		}
	}
	if p, err = project.Load(s, p.Checkout); err != nil {
		return nil, err
	}
	reply.NeedsTrust = p.NeedsTrust()
	return reply, nil
}

// open returns the project, and the request's folder.
func open(ctx context.Context, s *store.Store, req task.InitRequest) (p project.Project, dir string, err error) {
	dir, repo, err := project.CheckoutAt(ctx, s.Config, req.Cwd)
	if err != nil {
		return p, "", err
	}
	if repo == nil {
		return p, "", task.Refuse(task.RefusedInvalid, "%s is in no git repository, and only a repository has settings", dir).
			Advise("run git init there first")
	}
	if p, err = project.Load(s, *repo); err != nil {
		return p, "", err
	}
	switch {
	case p.Checkout.Root == "":
		return p, "", task.Refuse(task.RefusedInvalid, "%s has no checkout to look at", dir).
			Advise("go to one of the repository's checkouts")
	case req.Write && (s.Config.Depth > 0 || s.IsWorktree(repo.Root)):
		return p, "", task.Invalid("write", "the settings belong in the user's checkout, and this call comes from inside a task").
			Advise("the user must make it in " + p.Checkout.Root)
	}
	return p, dir, nil
}

// create writes a new file. It fails if anything has that name, even a link that leads nowhere.
func create(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s has appeared meanwhile, and was left as it is", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path)) // half a file would be kept by the next call
	}
	return nil
}
