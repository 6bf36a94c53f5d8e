//go:build !windows

package setup

import (
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// replaceFile writes its temporary file beside the config. In the shared temporary folder,
// other users could read the keys in a config that only its folder protects.
func replaceFile(name string, content []byte, mode fs.FileMode) error {
	return renameio.WriteFile(name, content, mode, renameio.WithTempDir(filepath.Dir(name)))
}
