package propose

import (
	"path"

	"github.com/pelletier/go-toml/v2"
)

// cargoPlans has a plan for each workspace or lone crate. A crate inside another is its member or its dependency,
// unless it has a lock file of its own.
func (d *draft) cargoPlans() (plans []plan) {
	dirs := d.repo.projectFolders("Cargo.toml")
	for _, dir := range dirs {
		p := plan{dir: dir, tool: "cargo"}
		manifest, lock := p.file("Cargo.toml"), p.file("Cargo.lock")
		if isNested(dir, dirs) && (!d.repo.isCommitted(lock) || path.Base(dir) == "fuzz") {
			continue
		}
		var tables map[string]any
		if err := toml.Unmarshal([]byte(d.repo.read(manifest)), &tables); err != nil {
			d.warnOfUnreadable(manifest, err)
			continue
		}
		p.needs, p.outputs = []string{manifest}, []string{p.file("target")}
		test, why := "cargo test", "builds and tests the crate of "+manifest
		if tables["workspace"] != nil {
			test, why = "cargo test --workspace", "builds and tests every member of the workspace in "+manifest
		}
		if d.isLocked(lock) {
			p.install("cargo fetch --locked", "downloads what "+lock+" pins, and fails if that is out of date")
		} else {
			p.madeLock = lock
			p.install("cargo fetch", "downloads the dependencies, and makes "+lock+" so that the agent's first build does not")
		}
		p.check(test, why)
		p.allow("cargo test", "to run one test")
		p.allow("cargo check", "to compile quickly")
		p.allow("cargo clippy", "to lint")
		p.allow("cargo fmt", "to format what it wrote")
		p.caches = []reasoned{{p.file("target"), "keeps compiled dependencies; each task's own code is built again"}}
		plans = append(plans, p)
	}
	return plans
}
