package markup

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestChangedWordsAreMarkedInColouredCode(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"return total(a)", "return total(a, 2)", `<span class="k">return</span> <span class="f">total</span>(a<mark>, <span class="n">2</span></mark>)`},
		{"x := größe < 1", "x := größte < 1", `x := <mark>größte</mark> &lt; <span class="n">1</span>`},
		{"one thing", "quite another", "quite another"},
	} {
		lines := ForFile("a.go").Colour([]string{c.before, c.after})
		if MarkChanges(&lines[0], &lines[1]); string(lines[1].HTML()) != c.want {
			t.Errorf("%s: %s", c.after, lines[1].HTML())
		}
	}
}

func TestColourAndMarksNeverChangeTheText(t *testing.T) {
	ownTags := regexp.MustCompile(`<span class="[a-z]">|</span>|</?mark>`)
	text := rapid.StringMatching("([a-cé1 <>&\"'`/*#\\\\]|<mark>|if ){0,20}")
	rapid.Check(t, func(t *rapid.T) {
		texts := []string{text.Draw(t, "before"), text.Draw(t, "after")}
		lines := ForFile(rapid.SampledFrom([]string{"a.go", "a.html", "a.md", "a.sh", "a"}).Draw(t, "name")).Colour(texts)
		MarkChanges(&lines[0], &lines[1])
		for i, line := range lines {
			if bare := ownTags.ReplaceAllString(string(line.HTML()), ""); strings.Contains(bare, "<") || html.UnescapeString(bare) != texts[i] {
				t.Fatalf("%q became %s", texts[i], line.HTML())
			}
		}
	})
}

func TestMarkdownKeepsHTMLAsTextAndLinksOnlyToTheWeb(t *testing.T) {
	for source, want := range map[string]string{
		"a <b>c</b>":                    "<p>a &lt;b&gt;c&lt;/b&gt;</p>",
		"<script>\nx\n</script>":        "<pre>&lt;script&gt;\nx\n&lt;/script&gt;</pre>",
		"[a](JavaScript:x)":             `<p><span title="JavaScript:x">a</span></p>`,
		"[a](java&#115;cript:x)":        `<p><span title="javascript:x">a</span></p>`,
		"[a](//host/path)":              `<p><span title="//host/path">a</span></p>`,
		"![a](https://h/i.png)":         `<p><a href="https://h/i.png" title="https://h/i.png" target="_blank" rel="noopener noreferrer">[image] a</a></p>`,
		"```go\nif <\n```":              "<pre><code><span class=\"k\">if</span> &lt;\n</code></pre>",
		strings.Repeat("<", 40_000):     "<pre>" + strings.Repeat("&lt;", 40_000) + "</pre>",
		"one\ntwo ~~three~~ **_four_**": "<p>one<br>\ntwo <del>three</del> <strong><em>four</em></strong></p>",
	} {
		if got := strings.TrimSpace(string(Markdown(source))); got != want {
			t.Errorf("%.40q:\n got %.200s\nwant %.200s", source, got, want)
		}
	}
}
