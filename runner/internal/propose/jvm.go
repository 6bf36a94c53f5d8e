package propose

import (
	"bytes"
	"os"
)

// Maven and Gradle download what they need as they build, into folders that all checkouts share, so they get no setup.
// Their build folders are never proposed as caches: those can keep a class whose source only another task had.

func (d *draft) mavenPlans() (plans []plan) {
	for _, dir := range outermost(d.repo.projectFolders("pom.xml")) {
		p := plan{dir: dir, tool: "mvn"}
		p.needs, p.outputs = []string{p.file("pom.xml")}, []string{p.file("target")}
		program := d.wrapper(&p, "mvnw")
		p.check(program+" --batch-mode test",
			"tests every module of "+p.file("pom.xml")+", and installs none where another task would find it")
		p.allow(program+" test", "to run the tests, or some of them")
		p.allow(program+" compile", "to compile quickly")
		plans = append(plans, p)
	}
	return plans
}

func (d *draft) gradlePlans() (plans []plan) {
	names := []string{"settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle"}
	for _, dir := range outermost(d.repo.projectFolders(names...)) {
		p := plan{dir: dir, tool: "gradle"}
		manifest := d.repo.firstOf(dir, names...)
		p.needs, p.outputs = []string{manifest}, []string{p.file(".gradle"), p.file("build")}
		p.includes = []reasoned{
			{p.file("local.properties"), "it says where this machine's SDK is"},
			{p.file("gradle/wrapper/gradle-wrapper.jar"), "gradlew cannot start without it"},
		}
		program := d.wrapper(&p, "gradlew")
		p.check(program+" --no-daemon check", "runs the tests and checks of every project of "+manifest+", and leaves no daemon")
		p.allow(program+" --no-daemon test", "to run the tests, or some of them")
		plans = append(plans, p)
	}
	return plans
}

// wrapper returns the words that start a project's wrapper script, or the tool itself if it has none that can run.
func (d *draft) wrapper(p *plan, name string) string {
	file := p.file(name)
	if !d.repo.has(file) {
		return p.tool
	}
	info, statErr := os.Stat(d.repo.checkout.Abs(file))
	script, readErr := os.ReadFile(d.repo.checkout.Abs(file))
	if statErr != nil || readErr != nil || bytes.Contains(script, []byte("\r\n")) {
		d.warn("%s has Windows line endings or cannot be read, so %s is proposed in its place", file, p.tool)
		return p.tool
	}
	p.needs = append(p.needs, file)
	if info.Mode()&0o100 != 0 {
		return "./" + name
	}
	if firstLine, _, _ := bytes.Cut(script, []byte("\n")); bytes.Contains(firstLine, []byte("bash")) {
		return "bash " + name
	}
	return "sh " + name
}
