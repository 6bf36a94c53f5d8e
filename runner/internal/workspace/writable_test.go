package workspace

import (
	"reflect"
	"testing"
)

func TestCommonPlaces(t *testing.T) {
	for _, c := range []struct{ a, b, want []string }{
		{nil, nil, nil},
		{nil, []string{}, []string{}},
		{nil, []string{"/a"}, []string{"/a"}},
		{[]string{"/a"}, []string{"/ab"}, []string{}},
		{[]string{"/a", "/cache"}, []string{"/cache", "/b"}, []string{"/cache"}},
		{[]string{"/a"}, []string{"/a/inner"}, []string{"/a/inner"}},
	} {
		for _, got := range [][]string{commonPlaces(c.a, c.b), commonPlaces(c.b, c.a)} {
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("%#v and %#v: got %#v, want %#v", c.a, c.b, got, c.want)
			}
		}
	}
}
