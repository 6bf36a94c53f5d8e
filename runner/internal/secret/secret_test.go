package secret

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestByName(t *testing.T) {
	for want, paths := range map[bool]string{
		true: ".env app/.env.local prod.env .ENV tls/server.KEY id_ed25519 /home/a/.aws/config config/secrets.yml x.tfstate.backup .docker/config.json " +
			".env~ a/#.env# .env-prod .env_local .env.d/prod .envrc.local prod.env.bak .pgpass.bak secrets.prod.yaml app-secrets.yaml gcp-credentials.json credentials " +
			"example.com.p12 counterexample.env example/.env .env.js .ssh/notes.md",
		false: ".env.example env.go src/secret.go keys.md id_rsa.go .docker/Dockerfile monkey a.pem.txt .environment secretary.json secrets/doc.go secrets.example.yaml " +
			"example.env app.sample.env .env.example.local src/.env.d.ts docs/.env.md",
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
	wrapped := func(kind string) string {
		return "tls.key: " + base64.StdEncoding.EncodeToString([]byte("-----BEGIN "+kind+"-----\n"+body))
	}
	for content, want := range map[string]bool{
		wrapped("PRIVATE KEY"): true, wrapped("RSA PRIVATE KEY"): true, wrapped("OPENSSH PRIVATE KEY"): true, wrapped("CERTIFICATE"): false,
		header + "\" // https://example.com/owner/repo/blob/" + strings.Repeat("0a", 20) + "\n" + strings.Repeat("/", 60): false,
		header + "\r\n" + body: true, `{"key":"` + header + `\n` + body: true, header + "\nProc-Type: 4,ENCRYPTED\n\n" + body: true,
		`if strings.HasPrefix(s, "` + header + `") {`: false, "-----BEGIN PUBLIC KEY-----\n" + body: false,
	} {
		if got := ByContent([]byte(content)) != ""; got != want {
			t.Errorf("%q: %t", content, got)
		}
	}
}
