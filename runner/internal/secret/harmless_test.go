package secret

import "testing"

func TestContentClearsOnlySomeNames(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
	for harmless, files := range map[bool][][2]string{
		true: {
			{"ca.pem", "# A root\n" + certificate + certificate},
			{"web/.npmrc", "save-exact=true\r\nalways-auth=true\r\n//npm.test/:_authToken=${NPM_TOKEN}\r\n"},
			{".yarnrc.yml", "nodeLinker: node-modules\n"},
			{".envrc", "use flake\n"},
			{".envrc", "# tools\ndotenv_if_exists\n\nPATH_add bin\nexport PORT=3000\nexport GOBIN=\"$PWD/bin\"\n"},
		},
		false: {
			{".env", "PORT=3000\n"}, {"tls.key", certificate}, {"ca.pem", "QUJD\n"},
			{"ca.pem", certificate + "-----BEGIN EC PRIVATE KEY-----\n"},
			{".npmrc", "//npm.test/:_authToken=abc\n"}, {".npmrc~", "; _password=abc\n"}, {".npmrc", "_\x00a\x00"},
			{".npmrc", "registry=https://me:abc@npm.test\n"}, {".npmrc", "registry=https://npm.test/a81f93bc27d64e05aa19/\n"},
			{".yarnrc.yml", "npmAuthIdent: me:abc\n"},
			{".envrc", "use flake\nexport TOKEN=abc\n"}, {".envrc", "export DB=Hunter2\n"}, {".envrc", "mysql -pabc\n"},
		},
	} {
		for _, file := range files {
			if why := ByFile(file[0], func() ([]byte, bool) { return []byte(file[1]), true }); (why == "") != harmless {
				t.Errorf("%q: %q", file, why)
			}
		}
	}
	if ByFile(".npmrc", func() ([]byte, bool) { return nil, false }) == "" {
		t.Error("a file that cannot be read is cleared")
	}
}
