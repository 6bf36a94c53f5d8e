package objects

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// A pack is a pack file of a SHA-1 repository with its index. The index is searched where it lies: go-git would
// first read all of it, which takes as long as the repository is large.
type pack struct {
	index, data *os.File
	scanner     *packfile.Scanner
	// header is the index's signature and version, and then for each first byte the count of the ids up to it.
	header [8 + 256*4]byte
}

const indexVersion2 = "\xfftOc\x00\x00\x00\x02"

func (f *Folder) findPacked(id string) (holder *pack, offset int64) {
	if len(id) != SHA1Digits {
		return nil, 0
	}
	for _, p := range f.openPacks() {
		if offset := p.find(plumbing.NewHash(id)); offset > 0 {
			return p, offset
		}
	}
	return nil, 0
}

// Packs names the packs that can be read.
func (f *Folder) Packs() (names []string) {
	for _, p := range f.openPacks() {
		names = append(names, filepath.Base(p.data.Name()))
	}
	return names
}

func (f *Folder) openPacks() []*pack {
	if f.listed {
		return f.packs
	}
	f.listed = true
	entries, _ := os.ReadDir(filepath.Join(f.Dir, "pack"))
	for _, entry := range entries {
		if name, isIndex := strings.CutSuffix(entry.Name(), ".idx"); isIndex && entry.Type().IsRegular() {
			if p, err := openPack(filepath.Join(f.Dir, "pack", name)); err == nil {
				f.packs = append(f.packs, p)
			}
		}
	}
	return f.packs
}

// checksumAt returns the checksum that begins some checksums before a file's end, or "".
func checksumAt(file *os.File, fromEnd int64) string {
	var sum plumbing.Hash
	if info, err := file.Stat(); err == nil {
		if _, err := file.ReadAt(sum[:], info.Size()-fromEnd*int64(len(sum))); err == nil {
			return sum.String()
		}
	}
	return ""
}

func openPack(name string) (_ *pack, err error) {
	p := &pack{}
	if p.index, err = os.Open(name + ".idx"); err != nil {
		return nil, err
	}
	if p.data, err = os.Open(name + ".pack"); err == nil {
		_, err = p.index.ReadAt(p.header[:], 0)
	}
	if err != nil || !bytes.HasPrefix(p.header[:], []byte(indexVersion2)) || checksumAt(p.data, 1) != checksumAt(p.index, 2) {
		p.close()
		return nil, errors.New("the pack cannot be read")
	}
	return p, nil
}

func (p *pack) close() { _, _ = p.index.Close(), p.data.Close() }

// countBelow returns how many of the ids have a first byte below first.
func (p *pack) countBelow(first int) int {
	if first == 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(p.header[4+4*first:]))
}

// find returns where an object is in the pack, or 0. After its header, the index has tables of the sorted ids, of
// their checksums, of their offsets, and of the offsets that need eight bytes.
func (p *pack) find(id plumbing.Hash) (offset int64) {
	at := func(position, size int) []byte {
		read := make([]byte, size)
		_, _ = p.index.ReadAt(read, int64(len(p.header)+position)) // zeros find nothing
		return read
	}
	start, count := p.countBelow(int(id[0])), p.countBelow(256)
	i, found := sort.Find(p.countBelow(int(id[0])+1)-start, func(i int) int {
		return bytes.Compare(id[:], at((start+i)*len(id), len(id)))
	})
	if !found {
		return 0
	}
	const isLarge = 1 << 31
	small := binary.BigEndian.Uint32(at(count*(len(id)+4)+(start+i)*4, 4))
	if small < isLarge {
		return int64(small)
	}
	return int64(binary.BigEndian.Uint64(at(count*(len(id)+8)+int(small-isLarge)*8, 8)))
}

// read follows an object's chain of deltas down to a whole object, and then applies them.
func (p *pack) read(offset int64) (o Object, err error) {
	const longestChain = 100
	if p.scanner == nil {
		p.scanner = packfile.NewScanner(p.data)
	}
	var deltas [][]byte
	for !o.Kind.Valid() || o.Kind.IsDelta() {
		header, err := p.scanner.SeekObjectHeader(offset)
		if err != nil {
			return o, err
		}
		if header.Length > maxSize || len(deltas) > longestChain {
			p.scanner = nil // it would read on to the object's end
			return o, errTooLarge
		}
		var content bytes.Buffer
		if _, _, err := p.scanner.NextObject(&content); err != nil {
			return o, err
		}
		if o = (Object{header.Type, content.Bytes()}); o.Kind.IsDelta() {
			deltas = append(deltas, o.Content)
		}
		if offset = header.OffsetReference; o.Kind == plumbing.REFDeltaObject {
			offset = p.find(header.Reference)
		}
	}
	for _, delta := range slices.Backward(deltas) {
		// A delta begins with the sizes of its source and of its result.
		_, skipped := binary.Uvarint(delta)
		if size, _ := binary.Uvarint(delta[max(skipped, 0):]); size > maxSize {
			return o, errTooLarge
		}
		if o.Content, err = packfile.PatchDelta(o.Content, delta); err != nil {
			return o, err
		}
	}
	return o, nil
}
