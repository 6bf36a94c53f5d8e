package propose

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coppice/coppice/runner/text"
)

// A nodePackage is a folder with a package.json.
type nodePackage struct {
	dir            string
	Scripts        map[string]any  `json:"scripts"`
	PackageManager string          `json:"packageManager"`
	Workspaces     json.RawMessage `json:"workspaces"`
}

func (n nodePackage) manifest() string { return path.Join(n.dir, "package.json") }

func (n nodePackage) script(name string) string {
	script, _ := n.Scripts[name].(string)
	return strings.TrimSpace(script)
}

func (d *draft) readPackage(dir string) (n nodePackage, ok bool) {
	n.dir = dir
	if err := json.Unmarshal([]byte(d.repo.read(n.manifest())), &n); err != nil {
		d.warnOfUnreadable(n.manifest(), err)
		return n, false
	}
	return n, true
}

// nodePlans has a plan for each workspace or lone package. A package inside another is its member or its dependency,
// unless it has a lock file of its own.
//
// node_modules is never proposed as a cache: it can hold a copy of another task's file: dependency, and every package
// manager has a download cache of its own.
func (d *draft) nodePlans() (plans []plan) {
	var planned, members []string
	for _, dir := range d.repo.projectFolders("package.json") {
		if slices.Contains(members, dir) || isNested(dir, planned) && d.nodeLock(dir, "") == "" {
			continue
		}
		root, ok := d.readPackage(dir)
		if !ok {
			continue
		}
		own := d.workspaceMembers(root)
		planned, members = append(planned, dir), append(members, own...)
		p := plan{dir: dir, needs: []string{root.manifest()}}
		if !d.installNode(&p, root) {
			continue
		}
		d.checkNode(&p, root, own)
		for _, name := range []string{"lint", "typecheck", "check", "build", "format"} {
			if script := root.script(name); script != "" && !watches().MatchString(script) {
				p.allow(p.tool+" run "+name, "a script of "+root.manifest())
			}
		}
		if d.repo.isIgnoredFile(p.file(".npmrc")) {
			d.warn("%s is ignored and may hold a token, so tasks do not get it; list it in .worktreeinclude if installing needs it",
				p.file(".npmrc"))
		}
		plans = append(plans, p)
	}
	return plans
}

var (
	// pnpmPackages matches the list under "packages:", in either of YAML's styles, and yamlItem one of its items.
	pnpmPackages = text.Pattern(`(?m)^packages:((?:.*)(?:\n(?:[ \t#-].*)?)*)`)
	yamlItem     = text.Pattern(`(?m)(?:^\s*-|[\[,])\s*['"]?([^'"\s,\]#]+)`)
)

// workspaceMembers returns the folders of the packages that are installed with root.
func (d *draft) workspaceMembers(root nodePackage) []string {
	var nested struct{ Packages []string }
	if json.Unmarshal(root.Workspaces, &nested.Packages) != nil {
		_ = json.Unmarshal(root.Workspaces, &nested) // with neither form, it has no members
	}
	globs := nested.Packages
	if list := pnpmPackages().FindStringSubmatch(d.repo.read(path.Join(root.dir, "pnpm-workspace.yaml"))); list != nil {
		for _, item := range yamlItem().FindAllStringSubmatch(list[1], -1) {
			globs = append(globs, item[1])
		}
	}
	return slices.DeleteFunc(d.repo.foldersWith("package.json"), func(dir string) bool {
		member := false
		for _, glob := range globs {
			pattern, excludes := strings.CutPrefix(glob, "!")
			if matched, _ := doublestar.Match(path.Clean(pattern), strings.TrimPrefix(dir, root.dir+"/")); matched {
				member = !excludes
			}
		}
		return !member || dir == root.dir || !holds(root.dir, dir) || strings.Contains(dir, "node_modules/")
	})
}
