package propose

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/text"
)

// A pyproject has the parts of pyproject.toml that say which tool installs it, and what it installs.
type pyproject struct {
	Project struct {
		Dependencies []any
		Extras       map[string][]any `toml:"optional-dependencies"`
	}
	Groups map[string][]any `toml:"dependency-groups"`
	Tool   struct {
		UV *struct {
			Workspace       map[string]any
			DevDependencies []any `toml:"dev-dependencies"`
		}
		Poetry *struct {
			Dependencies    map[string]any
			DevDependencies map[string]any `toml:"dev-dependencies"`
			Group           map[string]struct {
				Optional     bool
				Dependencies map[string]any
			}
		}
	}
}

// pythonPlans has a plan for each project of uv or Poetry. Each worktree gets a virtual environment of its own, which
// is never proposed as a cache: a task could import what an earlier one had installed.
func (d *draft) pythonPlans() (plans []plan) {
	var planned []string
	for _, dir := range d.repo.projectFolders("pyproject.toml") {
		p := plan{dir: dir}
		manifest, lock := p.file("pyproject.toml"), path.Base(d.repo.firstOf(dir, "uv.lock", "poetry.lock"))
		if isNested(dir, planned) && lock == "." {
			continue
		}
		var py pyproject
		if err := toml.Unmarshal([]byte(d.repo.read(manifest)), &py); err != nil {
			d.warnOfUnreadable(manifest, err)
			continue
		}
		switch {
		case lock == "uv.lock", lock != "poetry.lock" && py.Tool.UV != nil:
			d.installUV(&p, py)
		case lock == "poetry.lock", py.Tool.Poetry != nil:
			d.installPoetry(&p, py)
		default:
			d.warn("%s shows no sign of uv or Poetry, so nothing is proposed for it", manifest)
			continue
		}
		p.needs = []string{manifest}
		d.checkPython(&p, py)
		plans, planned = append(plans, p), append(planned, dir)
	}
	return plans
}

func (d *draft) installUV(p *plan, py pyproject) {
	p.tool = "uv"
	command, why := "uv sync", "makes the worktree's own .venv"
	if lock := p.file("uv.lock"); d.isLocked(lock) {
		command, why = "uv sync --locked", "makes the worktree's own .venv with what "+lock+" pins"
	} else {
		p.madeLock = lock
	}
	if py.Tool.UV != nil && py.Tool.UV.Workspace != nil {
		command += " --all-packages"
	}
	switch source := py.find("pytest"); {
	case source.extra != "":
		command += " --extra " + text.Quote(source.extra)
	case source.group != "" && source.group != "dev":
		command += " --group " + text.Quote(source.group)
	}
	p.install(command, why)
}

var poetryOutsideProject = text.Pattern(`in-project\s*=\s*false`)

func (d *draft) installPoetry(p *plan, py pyproject) {
	p.tool = "poetry"
	command, why := "poetry install --no-interaction", "installs the dependencies"
	if lock := p.file("poetry.lock"); d.isLocked(lock) {
		why = "installs what " + lock + " pins"
	} else {
		p.madeLock = lock
	}
	if !poetryOutsideProject().MatchString(d.repo.read(p.file("poetry.toml"))) {
		command, why = "POETRY_VIRTUALENVS_IN_PROJECT=true "+command, why+"; the .venv is the worktree's own, and goes with it"
	}
	switch source := py.find("pytest"); {
	case source.extra != "":
		command += " --extras " + text.Quote(source.extra)
	case py.Tool.Poetry != nil && py.Tool.Poetry.Group[source.group].Optional:
		command += " --with " + text.Quote(source.group)
	}
	p.install(command, why)
}

func (d *draft) checkPython(p *plan, py pyproject) {
	run := p.tool + " run "
	hasTestsIn := func(dir string) bool {
		return slices.ContainsFunc(d.repo.visible, func(file string) bool {
			isTest, _ := path.Match("test*.py", path.Base(file))
			return isTest && path.Dir(file) == dir
		})
	}
	const noPytest = "there are test files, and pytest is no dependency"
	switch {
	case py.find("pytest").found:
		p.check(run+"pytest", p.file("pyproject.toml")+" depends on pytest")
		p.allow(run+"pytest", "to run the tests, or some of them")
	case d.repo.has(p.file("manage.py")):
		p.check(run+"python manage.py test", "runs Django's tests")
	case hasTestsIn(p.file("tests")):
		p.check(run+"python -m unittest discover -s tests", noPytest)
	case hasTestsIn(p.dir):
		p.check(run+"python -m unittest discover", noPytest)
	}
	for _, tool := range []string{"ruff check", "ruff format", "mypy"} {
		// Setup installs no extra, and with uv no other group than dev, for the sake of these.
		if source := py.find(strings.Fields(tool)[0]); source.found && source.extra == "" &&
			(source.group == "" || source.group == "dev" || p.tool == "poetry") {
			p.allow(run+tool, "a dependency in "+p.file("pyproject.toml"))
		}
	}
}

// A source is where a project lists a package. With no group and no extra, it is always installed.
type source struct {
	found        bool
	group, extra string
}

var requirementName = text.Pattern(`^[\w.-]+`)

// find returns the first place that lists a package, trying those that are installed by default first.
func (py pyproject) find(name string) source {
	lists := func(requirements []any) bool {
		return slices.ContainsFunc(requirements, func(requirement any) bool {
			line, _ := requirement.(string)
			listed := strings.ToLower(requirementName().FindString(line))
			return listed == name || name == "pytest" && strings.HasPrefix(listed, "pytest-") // a plugin brings it along
		})
	}
	if lists(py.Project.Dependencies) || lists(py.Groups["dev"]) || py.Tool.UV != nil && lists(py.Tool.UV.DevDependencies) {
		return source{found: true}
	}
	if poetry := py.Tool.Poetry; poetry != nil {
		if poetry.Dependencies[name] != nil || poetry.DevDependencies[name] != nil {
			return source{found: true}
		}
		for _, group := range printableKeys(poetry.Group) {
			if poetry.Group[group].Dependencies[name] != nil {
				return source{found: true, group: group}
			}
		}
	}
	for _, group := range printableKeys(py.Groups) {
		if lists(py.Groups[group]) {
			return source{found: true, group: group}
		}
	}
	for _, extra := range printableKeys(py.Project.Extras) {
		if lists(py.Project.Extras[extra]) {
			return source{found: true, extra: extra}
		}
	}
	return source{}
}

func printableKeys[Value any](table map[string]Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(key string) bool { return !isPrintable(key) })
}
