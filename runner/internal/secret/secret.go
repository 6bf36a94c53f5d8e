// Package secret says which files must stay out of a prompt and out of a commit. It may import text.
package secret

import (
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

var (
	credentialName = text.Pattern(`(?i)(^|/)(` + strings.Join([]string{
		`\.env(rc)?([._-][^/]*)?`, `[^/]+\.env`,
		`\.(npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|yarnrc\.yml|dev\.vars|s3cfg)`, `_netrc`,
		`id_(rsa|dsa|ecdsa|ed25519)(_sk)?`, `[^/]+\.(pem|key|p12|pfx|p8|ppk|jks|keystore|kdbx)`,
		`[^/]+\.(tfvars|tfstate)(\.json)?`,
		`([^/]*[._-])?(credentials|secrets?|service[-_]account|client_secret)([._-][^/]*)?\.(json|ya?ml|toml)`,
		`\.?(credentials|secrets)`,
		`kubeconfig`, `\.docker/config\.json`, `(\.env\.d|\.ssh|\.aws|\.gnupg|\.kube|\.azure|\.config/gcloud)/.*`,
	}, "|") + `)$`)
	exampleName = text.Pattern(`(?i)([._-]` + example + `(\.(json|ya?ml|toml))?|` +
		`(^|[/._-])` + example + `\.env|(^|/)\.env[._-]` + example + `[._-][^/]*)$`)
	// aboutEnvName is a file that describes a .env: its types, its schema or its documentation.
	aboutEnvName = text.Pattern(`(?i)/\.env[^/]*\.(d\.[cm]?ts|schema(\.json)?|mdx?|rst)$`)
	// backupSuffix marks the copies that editors and merges leave, which ignore rules often miss.
	backupSuffix = text.Pattern(`(?i)(~|#|\.(bak|backup|old|orig|save|sw[op]))+$`)

	pemHeader = text.Pattern(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----`)
	base64Run = text.Pattern(`[A-Za-z0-9+/\\]{40,}`)
	capital   = text.Pattern(`[A-Z]`)
	otherKey  = text.Pattern(`PuTTY-User-Key-File-\d: \w|AGE-SECRET-KEY-1[0-9A-Z]{50}|` +
		`LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,20}(` + inBase64 + `)[A-Za-z0-9+/]{20}`)
)

const example = `(example|sample|template|dist)`

// inBase64 is PRIVATE KEY at each alignment, as in a Kubernetes Secret.
const inBase64 = "UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW"

// KeyHint is an extended regular expression that every file with a private key matches.
const KeyHint = "PRIVATE KEY|PuTTY-User-Key|AGE-SECRET-KEY|" + inBase64

// ByName says why a path is withheld, or returns "". Where the content can be read, use ByFile.
func ByName(path string) string {
	path = plainPath(path)
	if credentialName().MatchString(path) && !exampleName().MatchString(path) && !aboutEnvName().MatchString(path) {
		return "its name is that of a credential file"
	}
	return ""
}

// plainPath begins with a slash, and has none of the marks of an editor's copy.
func plainPath(path string) string {
	return backupSuffix().ReplaceAllString(strings.ReplaceAll("/"+filepath.ToSlash(path), "/#", "/"), "")
}

// ByContent says why a text is withheld, or returns "".
func ByContent(content []byte) string {
	if otherKey().Match(content) || hasPEMKey(content) {
		return "it holds a private key"
	}
	return ""
}

// hasPEMKey looks for a header that is followed by base64 with at least six capitals, even inside a string.
// Code that only mentions the header is followed by paths or hashes, which have few capitals.
func hasPEMKey(content []byte) bool {
	for _, header := range pemHeader().FindAllIndex(content, -1) {
		for _, run := range base64Run().FindAll(content[header[1]:min(len(content), header[1]+400)], -1) {
			if len(capital().FindAll(run, 6)) == 6 {
				return true
			}
		}
	}
	return false
}
