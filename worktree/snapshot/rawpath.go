package snapshot

import "strconv"

// A rawPath is escaped in JSON, so that it survives even if it is not UTF-8.
type rawPath struct{ path string }

func (p rawPath) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(p.path)
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (p *rawPath) UnmarshalText(text []byte) (err error) {
	p.path, err = strconv.Unquote(`"` + string(text) + `"`)
	return err
}

func toRaw(paths []string) (raw []rawPath) {
	for _, path := range paths {
		raw = append(raw, rawPath{path})
	}
	return raw
}

func fromRaw(raw []rawPath) (paths []string) {
	for _, p := range raw {
		paths = append(paths, p.path)
	}
	return paths
}
