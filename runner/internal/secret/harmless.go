package secret

import (
	"bytes"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// HarmlessLimit is the size up to which a file's content can clear its name.
const HarmlessLimit = 1 << 20

var (
	pemName      = text.Pattern(`(?i)\.pem$`)
	registryName = text.Pattern(`(?i)/\.(npmrc|yarnrc\.yml)$`)
	direnvName   = text.Pattern(`(?i)/\.envrc([._-][^/]*)?$`)

	pemLabel    = text.Pattern(`-----BEGIN ([^-\n]*)`)
	publicLabel = text.Pattern(`(CERTIFICATE( REQUEST)?|PUBLIC KEY|CRL|PARAMETERS)$`)

	// loginSetting has the value of a setting that may be part of a login, however short that is.
	loginSetting = text.Pattern(`(?i)(?:secret|pass|pw|token|key|auth|cred|otp|pin\b)[\w-]*["']?[ \t]*[=:](.*)`)
	noLogin      = text.Pattern(`^\s*["']?(true|false|\$\w+|\$\{\w+(:?-|\?)?\}|\$\([^()]*\))?["']?\s*$`)
	// direnvLine is a comment, a call of direnv's library, or a variable that is set to a word, a port or a path.
	direnvLine = text.Pattern(`^(#.*|fi|else|then|` +
		`(if|use|layout|dotenv\w*|source\w*|watch_\w+|\w*(PATH|path)_add|strict_env|env_vars_required|unset)\b[^=]*|` +
		`eval "\$\([^=]*\)"|(export +)?\w+=["']?(\d{1,5}|([a-z_./:~-]|\$\w+|\$\{\w+\}|\$\([^()]*\))*)["']?|)$`)
)

// ByFile is ByName, but lets the content clear the kinds of file that often hold no credential. It calls read only
// for those, and keeps to the name unless read gives the whole content.
func ByFile(path string, read func() (content []byte, whole bool)) string {
	why, harmless := ByName(path), harmlessTest(plainPath(path))
	if why == "" || harmless == nil {
		return why
	}
	content, whole := read()
	if whole && len(content) <= HarmlessLimit && bytes.IndexByte(content, 0) < 0 && harmless(string(content)) &&
		ByContent(content) == "" {
		return ""
	}
	return why
}

// harmlessTest returns nil if no content can clear the name.
func harmlessTest(path string) func(content string) bool {
	switch {
	case pemName().MatchString(path):
		return isPublicPEM
	case registryName().MatchString(path):
		return hasNoLogin
	case direnvName().MatchString(path):
		return isPlainDirenv
	}
	return nil
}

func isPublicPEM(content string) bool {
	blocks := pemLabel().FindAllStringSubmatch(content, -1)
	for _, block := range blocks {
		if !publicLabel().MatchString(block[1]) {
			return false
		}
	}
	return len(blocks) > 0
}

// hasNoLogin reads comments too, where an old token may be.
func hasNoLogin(content string) bool {
	for _, setting := range loginSetting().FindAllStringSubmatch(content, -1) {
		if !noLogin().MatchString(setting[1]) {
			return false
		}
	}
	for _, word := range longWord().FindAllString(content, -1) {
		if strings.ContainsAny(word, digits) {
			return false
		}
	}
	return !urlPassword().MatchString(content)
}

// isPlainDirenv must know every line, since a script can give a secret any name.
func isPlainDirenv(content string) bool {
	for line := range strings.Lines(content) {
		if !direnvLine().MatchString(strings.TrimSpace(line)) {
			return false
		}
	}
	return hasNoLogin(content)
}
