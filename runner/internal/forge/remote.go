package forge

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// For returns the forge of the remote at targetURL, for branches that are pushed to the one at pushURL, which may be a
// fork of it. Its programs run in dir. For itself runs nothing, and contacts no host.
func For(dir, targetURL, pushURL string) (Forge, error) {
	hosts := knownHosts()
	site, target, ok := locate(hosts, targetURL)
	if !ok {
		return nil, ErrUnknownHost
	}
	pushSite, source, ok := locate(hosts, cmp.Or(pushURL, targetURL))
	if !ok || pushSite.name != site.name {
		return nil, &Failure{
			What: "the remote that branches are pushed to is not on " + site.name,
			Fix:  fmt.Sprintf("push to %s or to a fork of it", target),
		}
	}
	api := client{program: site.program, host: site.name, dir: dir}
	if site.program == gh {
		return &github{api: api, target: target, source: source}, nil
	}
	return &gitlab{api: api, target: target, source: source}, nil
}

// Host returns the name of the known host that a remote's URL is on, or "".
func Host(remoteURL string) string {
	site, _, _ := locate(knownHosts(), remoteURL)
	return site.name
}

// A remote is a git URL without its credentials.
type remote struct {
	hostname, port, path string
	ssh                  bool
}

var (
	scpStyle = text.Pattern(`^(?:[^/]*@)?([^/:@]+):(.+)$`)
	pathPart = text.Pattern(`^[\w.+-]+$`)
)

func parseRemote(raw string) (r remote, ok bool) {
	if !strings.Contains(raw, "://") {
		parts := scpStyle().FindStringSubmatch(raw)
		if parts == nil {
			return remote{}, false
		}
		return remote{hostname: strings.ToLower(parts[1]), path: parts[2], ssh: true}, true
	}
	u, err := url.Parse(raw) // its error would quote the credentials
	if err != nil {
		return remote{}, false
	}
	r = remote{hostname: strings.ToLower(u.Hostname()), port: u.Port(), path: u.Path}
	switch u.Scheme {
	case "https":
		r.port = cmp.Or(r.port, "443")
	case "http":
		r.port = cmp.Or(r.port, "80")
	case "ssh", "git+ssh", "ssh+git":
		r.ssh = true
	default:
		return remote{}, false
	}
	return r, r.hostname != ""
}

// locate returns the known host that a URL is on, and the repository's path there, such as "owner/name".
func locate(hosts []host, raw string) (site host, path string, ok bool) {
	r, ok := parseRemote(raw)
	if !ok {
		return host{}, "", false
	}
	i := slices.IndexFunc(hosts, func(h host) bool { return !r.ssh && h.name == r.hostname+":"+r.port })
	if i < 0 {
		i = slices.IndexFunc(hosts, func(h host) bool { return h.serves(r) })
	}
	if i < 0 {
		return host{}, "", false
	}
	site, path = hosts[i], strings.TrimSuffix(strings.Trim(r.path, "/"), ".git")
	if !r.ssh && site.subfolder != "" {
		path = strings.TrimPrefix(path, site.subfolder+"/")
	}
	parts := strings.Split(path, "/")
	invalid := func(part string) bool { return !pathPart().MatchString(part) || part == "." || part == ".." }
	if len(parts) < 2 || site.program == gh && len(parts) > 2 || slices.ContainsFunc(parts, invalid) {
		return host{}, "", false
	}
	return site, path, true
}
