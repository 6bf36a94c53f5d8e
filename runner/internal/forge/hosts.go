package forge

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A host is an installation of GitHub or GitLab.
type host struct {
	program program
	// name is what the program calls it, which may include a port.
	name string
	// sshName is another name that it has for ssh, and subfolder the path under which it serves http.
	sshName, subfolder string
}

// serves reports whether r is on h. An ssh port says nothing of the API's, and a name with no port stands for any.
func (h host) serves(r remote) bool {
	if !r.ssh {
		return h.name == r.hostname
	}
	return r.hostname == h.sshName || r.hostname == (&url.URL{Host: h.name}).Hostname()
}

// knownHosts returns the public forges, and those that the user has named to gh or glab.
func knownHosts() []host {
	hosts := []host{
		{program: gh, name: "github.com", sshName: "ssh.github.com"},
		{program: glab, name: "gitlab.com", sshName: "altssh.gitlab.com"},
	}
	// gh's file is a map of hosts, and glab's has one under "hosts".
	hosts = append(hosts, hostsInFile(gh, ghHostsFile(), "")...)
	for _, file := range glabConfigFiles() {
		hosts = append(hosts, hostsInFile(glab, file, "hosts")...)
	}
	return append(hosts, hostInVariable(gh, "GH_HOST"), hostInVariable(glab, "GITLAB_HOST"))
}

// hostInVariable reads a name or a URL. If there is neither, the host has no name and matches no remote.
func hostInVariable(p program, variable string) host {
	value := os.Getenv(variable)
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	u, err := url.Parse(value)
	if err != nil {
		return host{}
	}
	return host{program: p, name: strings.ToLower(u.Host), subfolder: strings.Trim(u.Path, "/")}
}

func ghHostsFile() string {
	home, _ := os.UserHomeDir()
	dir := filepath.Join(home, ".config", "gh")
	if xdg := os.Getenv("XDG_CONFIG_HOME"); xdg != "" {
		dir = filepath.Join(xdg, "gh")
	} else if appData := os.Getenv("AppData"); appData != "" && runtime.GOOS == "windows" {
		dir = filepath.Join(appData, "GitHub CLI")
	}
	return filepath.Join(cmp.Or(os.Getenv("GH_CONFIG_DIR"), dir), "hosts.yml")
}

func glabConfigFiles() (files []string) {
	if dir := os.Getenv("GLAB_CONFIG_DIR"); dir != "" {
		return []string{filepath.Join(dir, "config.yml")}
	}
	home, _ := os.UserHomeDir()
	native, _ := os.UserConfigDir()
	for _, dir := range []string{filepath.Join(home, ".config"), cmp.Or(os.Getenv("XDG_CONFIG_HOME"), native)} {
		files = append(files, filepath.Join(dir, "glab-cli", "config.yml"))
	}
	return files
}

// hostsInFile reads the block-style YAML that gh and glab write. The hosts are the keys under section, or at the top
// if section is "". Tokens are not kept. A relative file, as with no HOME, is ignored: a repository could supply it.
func hostsInFile(p program, file, section string) (hosts []host) {
	if !filepath.IsAbs(file) {
		return nil
	}
	data, _ := os.ReadFile(file)
	inside, hostIndent := section == "", -1
	for line := range strings.Lines(string(data)) {
		key, value, ok := yamlEntry(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		switch {
		case !ok:
		case section != "" && indent == 0:
			inside = key == section
		case !inside:
		case hostIndent < 0 || indent == hostIndent:
			hostIndent = indent
			name, subfolder, _ := strings.Cut(key, "/")
			hosts = append(hosts, host{program: p, name: strings.ToLower(name), subfolder: subfolder})
		case key == "ssh_host":
			hosts[len(hosts)-1].sshName = strings.ToLower(value)
		case key == "subfolder" && value != "":
			hosts[len(hosts)-1].subfolder = strings.Trim(value, "/")
		}
	}
	return hosts
}

func yamlEntry(line string) (key, value string, ok bool) {
	line, _, _ = strings.Cut(" "+line, " #")
	key, value, ok = strings.Cut(strings.TrimSpace(line)+" ", ": ")
	return strings.Trim(key, `"'`), strings.Trim(value, `"' `), ok
}
