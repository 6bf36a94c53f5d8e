package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMisplacedOrRepeatedSettingIsNamed(t *testing.T) {
	const atTop = " is misplaced: it belongs at the top of the file"
	const inBackend = " is misplaced: it belongs directly under [backends.NAME]"
	for _, c := range []struct{ content, want string }{
		{"[client_wait_ms]\ncodex = 1\n\nmax_parallel = 2", "line 4: max_parallel" + atTop},
		{"[Client_Wait_MS]\nMAX_DEPTH = 2", "line 2: MAX_DEPTH" + atTop},
		{"[client_wait_ms]\ndefault_backend = 'codex'", "line 2: default_backend" + atTop},
		{"[backends.x]\npool_size = 2", "line 2: pool_size" + atTop},
		{"[[webhooks]]\nmcp_events = true", "line 2: mcp_events" + atTop},
		{"[backends.x.env]\ndefault_backend = 'x'", "line 2: default_backend" + atTop},
		{"[backends.x.env]\nmodel = 'm'", "line 2: model" + inBackend},
		{"[backends.x.aliases]\nbin = 'b'", "line 2: bin" + inBackend},
		{"[backends]\nmodel = 'm'", "line 2: model" + inBackend},
		{"model = 'm'", "line 1: model" + inBackend},
		{"url = 'u'", "line 1: url is misplaced: it belongs directly under [[webhooks]]"},
		{"max_depth = 1\nmax_depth = 2", `line 2: the key "max_depth" is repeated from line 1`},
		{"max_depth = 1\nMax_Depth = 2", `line 2: the key "Max_Depth" is repeated from line 1`},
		{"[client_wait_ms]\ncodex = 1\nCodex = 2", `line 3: the key "client_wait_ms.Codex" is repeated from line 2`},
		{"[[webhooks]]\n[[Webhooks]]", "line 2: the key"},
	} {
		if err := Decode([]byte(c.content), new(File)); !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("%q: %v, want %q", c.content, err, c.want)
		}
	}
}

func TestNamesThatOnlyLookLikeSettingsAreRead(t *testing.T) {
	const content = `MAX_PARALLEL = 3
[backends]
model = {type = "claude"}
[backends.type]
max_parallel = 1
aliases.model = "m"
[backends.type.env]
MODEL = "a"
url = "b"
URL = "c"
[[webhooks]]
url = "d"
[[webhooks]]
url = "e"
`
	var f File
	if err := Decode([]byte(content), &f); err != nil {
		t.Fatal(err)
	}
	b := f.Backends["type"]
	got := fmt.Sprintln(f.MaxParallel, f.Backends["model"].Type, b.MaxParallel, b.Aliases, b.Env, len(f.Webhooks))
	if got != "3 claude 1 map[model:m] map[MODEL:a URL:c url:b] 2\n" {
		t.Error(got)
	}
}
