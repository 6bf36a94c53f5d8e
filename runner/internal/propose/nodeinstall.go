package propose

import (
	"path"
	"strings"
)

// nodeLocks has each package manager's lock file. Of several, the first counts: npm's is the one that is made by mistake.
var nodeLocks = []struct{ tool, name string }{
	{"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"}, {"bun", "bun.lock"}, {"bun", "bun.lockb"},
	{"npm", "npm-shrinkwrap.json"}, {"npm", "package-lock.json"},
}

// nodeLock returns the lock file that a folder has for a tool, or with no tool for any. It returns "" for none.
func (d *draft) nodeLock(dir, tool string) string {
	for _, lock := range nodeLocks {
		if file := path.Join(dir, lock.name); (tool == "" || tool == lock.tool) && d.repo.has(file) {
			return file
		}
	}
	return ""
}

// packageManager goes by packageManager, then by the lock files, then by the managers' own settings.
func (d *draft) packageManager(n nodePackage) string {
	if tool, _, _ := strings.Cut(n.PackageManager, "@"); tool != "" {
		return tool
	}
	for _, lock := range nodeLocks {
		if d.repo.has(path.Join(n.dir, lock.name)) {
			return lock.tool
		}
	}
	switch {
	case d.repo.firstOf(n.dir, "pnpm-workspace.yaml") != "":
		return "pnpm"
	case d.repo.firstOf(n.dir, ".yarnrc.yml", ".yarnrc") != "":
		return "yarn"
	}
	return "npm"
}

// isYarnBerry tells Yarn 2 and later from Yarn 1, whose flags differ.
func (d *draft) isYarnBerry(n nodePackage) bool {
	if version, found := strings.CutPrefix(n.PackageManager, "yarn@"); found {
		return !strings.HasPrefix(version, "1.")
	}
	lock := d.repo.read(path.Join(n.dir, "yarn.lock"))
	return strings.Contains(lock, "\n__metadata:") ||
		!strings.Contains(lock, "yarn lockfile v1") && d.repo.firstOf(n.dir, ".yarnrc.yml") != ""
}

// installNode chooses the plan's tool and its setup. It reports false for a package manager that it does not know.
func (d *draft) installNode(p *plan, n nodePackage) bool {
	var strict, loose string
	p.tool, p.outputs = d.packageManager(n), []string{p.file("node_modules")}
	switch {
	case p.tool == "npm":
		strict, loose = "npm ci", "npm install --no-save"
	case p.tool == "pnpm":
		strict, loose = "pnpm install --frozen-lockfile", "pnpm install --no-lockfile"
	case p.tool == "yarn" && d.isYarnBerry(n):
		strict, loose = "yarn install --immutable", "yarn install --no-immutable"
		if lock := p.file("yarn.lock"); !d.isLocked(lock) {
			p.madeLock = lock
		}
		p.caches = []reasoned{{p.file(".yarn/cache"), "keeps downloaded packages, which Yarn checks against its lock file"}}
		if !strings.Contains(d.repo.read(p.file(".yarnrc.yml")), "node-modules") {
			p.outputs = nil // Plug'n'Play has no node_modules
		}
	case p.tool == "yarn":
		strict, loose = "yarn install --frozen-lockfile", "yarn install --pure-lockfile"
	default:
		d.warn("%s is installed with %q, for which nothing is proposed", n.manifest(), p.tool)
		return false
	}
	lock := d.nodeLock(n.dir, p.tool)
	if other := d.nodeLock(n.dir, "npm"); other != "" && p.tool != "npm" {
		d.warn("%s is taken to be a leftover, and %s to be the package manager", other, p.tool)
	}
	if d.isLocked(lock) {
		p.install(strict, "installs exactly what "+lock+" pins")
	} else {
		p.install(loose, n.manifest()+" has no committed lock file to insist on")
	}
	return true
}
