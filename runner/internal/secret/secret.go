// Package secret says which files must stay out of a prompt.
package secret

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	credentialName = regexp.MustCompile(`(?i)(^|/)(` + strings.Join([]string{
		`\.env(\.[^/]*)?`, `[^/]+\.env`, `\.(envrc|npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|yarnrc\.yml|dev\.vars|s3cfg)`, `_netrc`,
		`id_(rsa|dsa|ecdsa|ed25519)(_sk)?`, `[^/]+\.(pem|key|p12|pfx|p8|ppk|jks|keystore|kdbx)`, `[^/]+\.(tfvars|tfstate)(\.json|\.backup)?`,
		`\.?(credentials|secrets?|service[-_]account[^/]*|client_secret[^/]*)\.(json|ya?ml|toml)`, `kubeconfig`, `\.docker/config\.json`,
		`(\.ssh|\.aws|\.gnupg|\.kube|\.azure|\.config/gcloud)/.*`,
	}, "|") + `)$`)
	specimenName = regexp.MustCompile(`(?i)\.(example|sample|template|dist)$`)
	// A key has a body, even inside a string. Code that only names the header has none.
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----.{0,300}?[A-Za-z0-9+/\\]{40}|PuTTY-User-Key-File-\d: \w|AGE-SECRET-KEY-1[0-9A-Z]{50}`)
)

// KeyHint is an extended regular expression that every file with a private key matches.
const KeyHint = "PRIVATE KEY|PuTTY-User-Key|AGE-SECRET-KEY"

// ByName says why a path is withheld, or returns "".
func ByName(path string) string {
	if path = filepath.ToSlash(path); credentialName.MatchString(path) && !specimenName.MatchString(path) {
		return "its name is that of a credential file"
	}
	return ""
}

// ByContent says why a text is withheld, or returns "".
func ByContent(content []byte) string {
	if privateKey.Match(content) {
		return "it holds a private key"
	}
	return ""
}
