package backend

import (
	"slices"
	"strings"
)

// The words around each of Request.Earlier.
const (
	beforeEarlier = "An earlier request for this task, which may be partly done:\n"
	afterEarlier  = "\n\nThe request that followed:"
)

// FitEarlier shortens a history to room bytes. The longest parts lose their middles. If even that is too much, the
// oldest go, but for the first.
func FitEarlier(earlier []string, room int) []string {
	const around, least, gap = len(beforeEarlier+afterEarlier) + 2, 500, "\n[…]\n"
	most := max(0, room) / (around + least)
	if most == 0 {
		return nil
	}
	fitted := slices.Clone(earlier)
	if len(fitted) > most {
		fitted = slices.Delete(fitted, 1, 1+len(fitted)-most)
	}
	var sizes []int
	for _, part := range fitted {
		sizes = append(sizes, len(part))
	}
	slices.Sort(sizes)
	room -= around * len(fitted)
	for len(sizes) > 0 && sizes[0] <= room/len(sizes) {
		room, sizes = room-sizes[0], sizes[1:]
	}
	for i, part := range fitted {
		if len(sizes) > 0 && len(part) >= sizes[0] {
			half := (room/len(sizes) - len(gap)) / 2
			fitted[i] = strings.ToValidUTF8(part[:half]+gap+part[len(part)-half:], "")
		}
	}
	return fitted
}
