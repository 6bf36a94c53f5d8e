//go:build unix

package setup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/textfile/textfiletest"
)

func TestAClientsConfigIsEditedAsSavedOrLeft(t *testing.T) {
	scratchHome(t)
	for _, c := range []struct{ client, file, content string }{
		{"cursor", ".cursor/mcp.json", "\n\n// café\n{\"mine\": 1,\n}\n\n"},
		{"cursor", ".cursor/mcp.json", "{\n} // café"},
		{"cursor", ".cursor/mcp.json", "\n// café"},
		{"codex", ".codex/config.toml", "\n# café\nmine = 1"},
	} {
		save := func(saved string) (after string, err error) {
			put(t, c.file, saved)
			_, err = register(t, c.client, "")
			return read(c.file), err
		}
		clean, err := save(c.content)
		must(t, err)
		contains(t, clean, "café", "/new/coppice")
		refused := textfiletest.Unreadable(c.content)
		for form, saved := range textfiletest.Readable(c.content) {
			if strings.HasPrefix(form, "UTF-16") { // Coppice writes only UTF-8
				refused[form] = saved
				continue
			}
			after, err := save(saved)
			must(t, err)
			same(t, form, after, textfiletest.Readable(clean)[form])
		}
		for form, saved := range refused {
			after, err := save(saved)
			contains(t, fmt.Sprint(err), "left as it is: line ", "not UTF-8")
			same(t, form, after, saved)
		}
	}
}

func TestAMistakeInAClientsConfigIsRefusedWithItsLine(t *testing.T) {
	scratchHome(t)
	files := map[string]string{"cursor": ".cursor/mcp.json", "codex": ".codex/config.toml"}
	for _, c := range []struct{ client, content, want string }{
		{"cursor", "{\"mcpServers\": {},\n\"mcpServers\": {}}", `line 2: the key "mcpServers" is repeated`},
		{"cursor", "{\n\"MCPServers\": {}}", `line 2: write the key "MCPServers" as "mcpServers"`},
		{"cursor", "{\"mcpServers\": {\n\"Coppice\": {}}}", `line 2: write the key "Coppice" as "coppice"`},
		{"cursor", "{\"mcpServers\": {\"coppice\": {\n\"Env\": {}}}}", `line 2: write the key "Env" as "env"`},
		{"cursor", "{\"mcpServers\": {\"coppice\": {\n\"args\": \"serve\"}}}", "line 2: mcpServers.coppice.args does not take"},
		{"cursor", "{\n\"mcpServers\": [{\"name\": \"mine\"}]}", "line 2: mcpServers is not an object"},
		{"codex", "\n[mcp_servers.Coppice]", `line 2: write the key "Coppice" as "coppice"`},
		{"codex", "[mcp_servers.coppice]\nenv.A = 1", "line 2: mcp_servers.coppice.env does not take"},
		{"codex", "a = 1\na = 2", "line 2: "},
	} {
		put(t, files[c.client], c.content)
		_, err := register(t, c.client, "")
		contains(t, fmt.Sprint(err), c.want)
		same(t, "the config", read(files[c.client]), c.content)
	}
}
