package notify

import (
	"reflect"
	"testing"

	"github.com/coppice/coppice/runner/internal/store/storetest"
)

func TestNoStoredKeyIsDropped(t *testing.T) {
	storetest.KeysStay(t, "testdata/keys.txt", map[string]reflect.Type{"message": reflect.TypeFor[message](), "subscription": reflect.TypeFor[subscription]()})
}
