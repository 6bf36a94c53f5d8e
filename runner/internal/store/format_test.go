package store

import (
	"reflect"
	"testing"

	"github.com/coppice/coppice/runner/internal/store/storetest"
)

func TestNoStoredKeyIsDropped(t *testing.T) {
	storetest.KeysStay(t, "testdata/keys.txt", map[string]reflect.Type{
		"record": reflect.TypeFor[record](), "intent": reflect.TypeFor[Intent](), "notice": reflect.TypeFor[Notice](),
		"batch": reflect.TypeFor[Batch](), "review": reflect.TypeFor[storedReview](),
		"revision": reflect.TypeFor[storedRevision](), "publication": reflect.TypeFor[storedPublication](),
	})
}
