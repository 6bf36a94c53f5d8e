package secret

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOriginalsKnowTheirCopies(t *testing.T) {
	const env = "# settings\nPORT=3000\nHOST=localhost\nDEBUG=true\nAPI_TOKEN=a81f93bc27d64e05aa19\n"
	files := map[string]string{
		".env": env, "conf/version": "v18.17.0\n", "conf/blank.json": "{}\n",
		"conf/dump": strings.Repeat("\x00row", TextLimit), "conf/node_modules/a/index.js": "module.exports = require('./lib')\n",
	}
	root := t.TempDir()
	for name, content := range files {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var originals Originals
	originals.Add(root, []string{".env", "conf", "missing"})
	for name, content := range files {
		digest := sha256.Sum256([]byte(content))
		got := originals.SameAs(int64(len(content)), digest[:])
		if want := name == ".env" || name == "conf/dump"; (got == name) != want {
			t.Errorf("a copy of %s is taken for %q", name, got)
		}
	}
	stripped := strings.Replace(env, "a81f93bc27d64e05aa19", "", 1)
	for _, c := range []struct{ file, before, after, want string }{
		{"crlf.txt", "", strings.ReplaceAll(env, "\n", "\r\n"), ".env"},
		{"edited.txt", "", stripped, ".env"},
		{".env.example", "", stripped, ""},
		{"tracked.ini", env, env + "MORE=1\n", ""},
		{"README", "", "Start the server with\nPORT=3000\n", ""},
	} {
		if got := originals.CopiedInto(c.file, []byte(c.before), []byte(c.after)); got != c.want {
			t.Errorf("%+v is taken for %q", c, got)
		}
	}
	finder := originals.Finder()
	_, _ = finder.Write([]byte("echo starting the server\nexport API_TOKEN=a81f93bc27d64e05aa19\n"))
	if got := finder.Values(); len(got) != 1 || originals.SourceOf(got[0]) != ".env" {
		t.Errorf("a script has the secrets %q", got)
	}
	if got := originals.BackedUpAs("conf/dump.orig~"); got != "conf/dump" {
		t.Errorf("a backup is taken for %q", got)
	}
}

func TestAKeyIsFoundAcrossPiecesInBoundedMemory(t *testing.T) {
	key := "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n"
	filler := []byte(strings.Repeat("text\n", 1000))
	for cut := range len(key) {
		var finder KeyFinder
		for _, piece := range [][]byte{filler, filler, filler, []byte(key[:cut]), []byte(key[cut:]), filler} {
			_, _ = finder.Write(piece)
		}
		if finder.Why == "" || cap(finder.tail) > 2*len(filler) {
			t.Fatalf("cut at %d: found %q, holding %d bytes", cut, finder.Why, cap(finder.tail))
		}
	}
}
