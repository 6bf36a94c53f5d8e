package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretValues(t *testing.T) {
	const random = "Zq81Lm4Tb7Rw2Kd9Vn5Hc3Js"
	for line, want := range map[string]string{
		"DATABASE_URL=postgres://app:Sup3rS3cretPassw0rd@db/app": "Sup3rS3cretPassw0rd",
		"export API_KEY='a81f93bc27d64e05aa19' # live\r":         "a81f93bc27d64e05aa19",
		"SECRET_KEY_BASE=a81f93bc27d64e05aa19":                   "a81f93bc27d64e05aa19",
		`{"password": "p@ss w0rd!x", "port": 5432}`:              "p@ss w0rd!x",
		"DB=jdbc:mysql://db/app?password=tr0ub4dor&ssl=1":        "tr0ub4dor",
		"# OLD_TOKEN=aaaabbbbccccddddeeee":                       "aaaabbbbccccddddeeee",
		"HOOK=https://chat.test/services/" + random:              random,
		"TOKEN=head." + strings.Repeat("a1", 32):                 strings.Repeat("a1", 32),

		"DATABASE_URL=postgres://postgres:postgres@db:5432/app": "", "PASSWORD=password123": "",
		"API_KEY=your-api-key-goes-here-1": "", "JWT_SECRET=super-secret-dev-key": "", "TOKEN=${OTHER_TOKEN_NUMBER_2}": "",
		"TOKEN_URL=https://oauth2.test/token": "", "SSH_KEY=/home/me/.ssh/id_ed25519": "", "CACHE_KEY=app-v1-cache": "",
		"secret: process.env.S3_SECRET": "", "PASSWORD=\x00binary1234": "", "PASSWORD=": "",
	} {
		if got := strings.Join(secretValues(line+"\n", true), " "); got != want {
			t.Errorf("%q has %q", line, got)
		}
	}
}

func TestAValueIsFoundAcrossPiecesInBoundedMemory(t *testing.T) {
	var originals Originals
	values := []string{"sk_live_1", "sk_live_" + strings.Repeat("2", longestValue-8)}
	for _, value := range append(values, "sk_live_3") {
		originals.values.add(value, ".env")
	}
	text, filler := "-p"+strings.Join(values, ""), strings.Repeat("sk_live_", 500)
	for cut := range len(text) {
		finder := originals.Finder()
		for _, piece := range []string{filler, filler, filler, text[:cut], text[cut:]} {
			_, _ = finder.Write([]byte(piece))
		}
		if !slices.Equal(finder.Values(), values) || cap(finder.tail) > 2*len(filler) {
			t.Fatalf("cut at %d: found %q, holding %d bytes", cut, finder.Values(), cap(finder.tail))
		}
	}
}
