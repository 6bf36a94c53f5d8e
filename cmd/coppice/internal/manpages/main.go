// Manpages writes a man page for each command into a folder. It is a program of its own
// so that the libraries for that stay out of Coppice. It imports only package cli of ours.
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
	header := &doc.GenManHeader{Title: "COPPICE", Section: "1", Source: "Coppice"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
