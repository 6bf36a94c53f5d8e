package setup

import "github.com/google/renameio/v2/maybe"

var replaceFile = maybe.WriteFile
