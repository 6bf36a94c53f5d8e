package secret

import (
	"strings"
	"testing"
)

func TestByName(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  ".env app/.env.local prod.env .ENV tls/server.KEY id_ed25519 /home/a/.aws/config config/secrets.yml x.tfstate.backup .docker/config.json",
		false: ".env.example env.go src/secret.go keys.md id_rsa.go .docker/Dockerfile monkey a.pem.txt",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := ByName(path) != ""; got != want {
				t.Errorf("%s: %t", path, got)
			}
		}
	}
}

func TestByContent(t *testing.T) {
	header, body := "-----BEGIN RSA PRIVATE KEY-----", strings.Repeat("QUJD", 16)
	for content, want := range map[string]bool{
		header + "\r\n" + body: true, `{"key":"` + header + `\n` + body: true, header + "\nProc-Type: 4,ENCRYPTED\n\n" + body: true,
		`if strings.HasPrefix(s, "` + header + `") {`: false, "-----BEGIN PUBLIC KEY-----\n" + body: false,
	} {
		if got := ByContent([]byte(content)) != ""; got != want {
			t.Errorf("%q: %t", content, got)
		}
	}
}
