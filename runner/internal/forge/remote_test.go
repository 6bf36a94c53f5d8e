//go:build unix

package forge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRemotesAreMatchedToKnownHosts(t *testing.T) {
	home := isolate(t, "GH_HOST=hub.example", "GITLAB_HOST=https://lab.example:8443/")
	for file, content := range map[string]string{
		"gh/hosts.yml": "ghe.example:\n    users:\n        me:\n            oauth_token: x\n    user: me\n",
		"glab-cli/config.yml": "host: gitlab.com\nhosts:\n    # a note: here\n    git.example:\n        subfolder: lab\n" +
			"        ssh_host: ssh.example\n    \"git.example:444\":\n        token: x\nother:\n    not.example:\n",
	} {
		path := filepath.Join(home, ".config", file)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	for url, want := range map[string]string{
		"https://me:secret@GitHub.com/o/r.git/": "gh github.com o/r",
		"git@github.com:o/r.git":                "gh github.com o/r",
		"ssh://git@ssh.github.com:443/o/r":      "gh github.com o/r",
		"gitlab.com:g/sub/r":                    "glab gitlab.com g/sub/r",
		"https://hub.example/o/r":               "gh hub.example o/r",
		"git@ghe.example:o/r":                   "gh ghe.example o/r",
		"https://lab.example:8443/g/r.git":      "glab lab.example:8443 g/r",
		"ssh://git@lab.example:2222/g/r.git":    "glab lab.example:8443 g/r",
		"https://git.example/lab/g/r":           "glab git.example g/r",
		"https://git.example:444/g/r":           "glab git.example:444 g/r",
		"git@ssh.example:lab/r":                 "glab git.example lab/r",
		"https://lab.example:9/g/r":             "",
		"https://not.example/g/r":               "",
		"https://users/g/r":                     "",
		"https://github.com@other.example/o/r":  "",
		"https://me:%zz@github.com/o/r":         "",
		"https://github.com/o/r/more":           "",
		"https://gitlab.com/g/../r":             "",
		"file://github.com/o/r":                 "",
		"./github.com:o/r":                      "",
		"":                                      "",
	} {
		got := ""
		if site, path, ok := locate(knownHosts(), url); ok {
			got = fmt.Sprintf("%s %s %s", site.program, site.name, path)
		} else if _, err := For(home, url, url); !errors.Is(err, ErrUnknownHost) {
			t.Errorf("%s: %v", url, err)
		}
		same(t, url, got, want)
	}
	_, err := For(home, "https://me:secret@github.com/o/r", "https://me:secret@gitlab.com/o/r")
	same(t, "two hosts", fmt.Sprint(err),
		"the remote that branches are pushed to is not on github.com; push to o/r or to a fork of it")
}
