package demo

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/cmd/coppice/internal/demo/agent"
	"github.com/coppice/coppice/runner/task"
)

// shop is the project that the fleet works on.
//
//go:embed shop
var shop embed.FS

const shopCheck = "sh scripts/check.sh"

// fleetConfig has no pool, so that no worker is refilling one when the demo ends.
const fleetConfig = `default_backend = "demo"
pool_size = 0
[backends.demo]
type = "acp"
argv = [%q, "demo", "--agent"]
`

// startFleet makes the shop, and leaves a task in each state that is worth a look.
func startFleet(ctx context.Context, s *scratch) error {
	if s.err = openShop(ctx, s); s.err != nil {
		return s.err
	}
	start := func(name string, ask bool) {
		call[task.Handle](ctx, s, "general_task", task.Request{
			Name: name, Prompt: agent.Prompt(name), Worktree: true, Background: true,
			Settings: task.Settings{Verify: shopCheck, Ask: &ask},
		})
	}
	finish := func(which task.WaitRequest) {
		for _, t := range call[task.Waited](ctx, s, "wait_tasks", which).Tasks {
			s.expect(t.Name+" "+t.Error, t.Status, task.Success)
		}
	}

	start("fix-search", false)
	finish(task.WaitRequest{TaskIDs: []string{"fix-search"}})
	merge := call[task.Merge](ctx, s, "merge_task", task.MergeRequest{TaskID: "fix-search"})
	s.expect("merging fix-search", merge.Merged, true)
	s.shell(ctx, "git push -qu origin main")

	batch := call[task.Waited](ctx, s, "batch_tasks", checkoutPlan())
	start("shipping-fee", false)
	start("discount-codes", false)
	start("update-rates", true)
	start("flaky-check", false)
	finish(task.WaitRequest{TaskIDs: []string{"shipping-fee", "discount-codes"}})
	finish(task.WaitRequest{BatchID: batch.BatchID})
	call[task.Waited](ctx, s, "wait_tasks", task.WaitRequest{TaskIDs: []string{"update-rates"}}) // until it asks
	s.closeServer()
	return s.err
}

// checkoutPlan is a diamond, with two attempts at one side.
func checkoutPlan() task.BatchRequest {
	return task.BatchRequest{
		Background: true, Options: task.Options{Settings: task.Settings{Verify: shopCheck}},
		Tasks: []task.BatchTask{
			{Name: "order-model", Prompt: agent.Prompt("order-model")},
			{Name: "order-receipt", Prompt: agent.Prompt("order-receipt"), DependsOn: []string{"order-model"}},
			{
				Name: "order-history", Prompt: agent.Prompt("order-history-short"), DependsOn: []string{"order-model"},
				Options: task.Options{Attempts: 2},
			},
			{Name: "checkout", Prompt: agent.Prompt("checkout"), DependsOn: []string{"order-receipt", "order-history"}},
		},
	}
}

// openShop makes the repository and its remote, and starts a server.
func openShop(ctx context.Context, s *scratch) error {
	files, err := fs.Sub(shop, "shop")
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(s.dir, "shop"), files); err != nil {
		return err
	}
	if err := s.write(map[string]string{
		".config/coppice/config.toml": fmt.Sprintf(fleetConfig, s.program),
		".gitconfig":                  gitConfig,
		"shop/assets/banner.png":      agent.Banner(false),
	}); err != nil {
		return err
	}
	s.shell(ctx, `git init -q && git add . && git commit -qm 'Open the shop' &&
		git init -q --bare ~/origin.git && git remote add origin ~/origin.git`)
	if s.err != nil {
		return s.err
	}
	return s.startServer(ctx, "CHECK_PAUSE=0") // only the checks that the user starts are slow enough to watch
}
