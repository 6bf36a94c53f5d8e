// Manpages writes a man page for each command into a folder. It is a program of its own
// so that the libraries for that stay out of Coppice.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/coppice/coppice/cmd/coppice/internal/cli"
)

func main() {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Title: "COPPICE", Section: "1", Source: "Coppice"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
