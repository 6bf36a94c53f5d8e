package propose

import (
	"path"
	"slices"

	"github.com/coppice/coppice/runner/text"
)

var (
	goNeverBuilt = text.Pattern(`(?m)^//go:build (tools|ignore)$`)
	goRequires   = text.Pattern(`(?m)^\s*require\b`)
	// goWorkUse matches a folder after "use", or alone on a line of its block.
	goWorkUse = text.Pattern(`(?m)^\s*(?:use\s*\(?\s*)?(?:"([^"]+)"|([^\s()"]+))\s*\)?\s*(?://.*)?$`)
)

// goPlans has a plan for each module, since ./... stops at a module's edge, in a workspace too.
// Go's caches are shared already and go by content, so none is proposed.
func (d *draft) goPlans() (plans []plan) {
	modules := d.repo.foldersWith("go.mod")
	for _, dir := range d.repo.projectFolders("go.mod") {
		work := d.goWorkAbove(dir)
		if !d.hasGoCode(dir, modules) {
			continue
		}
		if work != "" && !d.goWorkUses(work, dir) {
			d.warn("%s does not use the module in %s, so go cannot test it there, and it is left out", work, dir)
			continue
		}
		p := plan{dir: dir, tool: "go"}
		manifest := p.file("go.mod")
		p.needs = []string{manifest}
		if goRequires().MatchString(d.repo.read(manifest)) && !d.repo.has(p.file("vendor/modules.txt")) {
			p.install("go mod download", manifest+" has dependencies, and an agent's sandbox may have no network")
		}
		p.check("go test ./...", "tests every package of "+manifest)
		p.allow("go test", "to test one package")
		p.allow("go vet", "to compile without leaving a program behind")
		p.allow("go fmt", "to format what it wrote")
		if work != "" {
			p.includes = []reasoned{{work, "it makes your modules use each other"}, {work + ".sum", "the workspace's checksums"}}
		}
		plans = append(plans, p)
	}
	return plans
}

// hasGoCode reports whether a module has a package: go test fails in one that has none.
func (d *draft) hasGoCode(module string, modules []string) bool {
	return slices.ContainsFunc(d.repo.visible, func(file string) bool {
		inInner := func(other string) bool { return other != module && holds(module, other) && holds(other, file) }
		return path.Ext(file) == ".go" && holds(module, file) && !slices.ContainsFunc(modules, inInner) &&
			!goNeverBuilt().MatchString(d.repo.read(file))
	})
}

// goWorkAbove returns the go.work that applies in a folder, or "".
func (d *draft) goWorkAbove(dir string) string {
	for ; ; dir = path.Dir(dir) {
		if work := path.Join(dir, "go.work"); d.repo.isOnDisk(work) {
			return work
		} else if dir == "." {
			return ""
		}
	}
}

func (d *draft) goWorkUses(work, module string) bool {
	return slices.ContainsFunc(goWorkUse().FindAllStringSubmatch(d.repo.read(work), -1), func(use []string) bool {
		return path.Join(path.Dir(work), use[1]+use[2]) == module
	})
}
