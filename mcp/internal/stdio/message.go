package stdio

import (
	"bufio"
	"encoding/json"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/text"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxMessage is the size in bytes of the largest message that is read.
const maxMessage = 8 << 20

// A message is one line. Of an oversized one, data has only the two ends.
type message struct {
	data      []byte
	oversized bool
}

func read(reader *bufio.Reader) (m message, err error) {
	const end = 256
	for {
		chunk, err := reader.ReadSlice('\n')
		m.data = append(m.data, chunk...)
		if m.oversized = m.oversized || len(m.data) > maxMessage; m.oversized {
			m.data = append(m.data[:end], m.data[len(m.data)-end:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return m, err
		}
	}
}

var idAtAnEnd = text.Pattern(
	`^[^\[{]*\{[^\[{]*?"id"\s*:\s*(\d+|"[^"]*")|"id"\s*:\s*(\d+|"[^"]*")[^\]}]*\}\s*$`)

// guessID lets the client match the refusal to its call. Clients put the id either
// before the params or after them.
func (m message) guessID() (id mcp.RequestId) {
	if match := idAtAnEnd().FindSubmatch(m.data); match != nil {
		_ = json.Unmarshal(slices.Concat(match[1], match[2]), &id)
	}
	return id
}
