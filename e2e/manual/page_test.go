// Package manual_test holds the README and the manual to what the program does.
package manual_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

// page is what the tests need of a Markdown file.
type page struct {
	// path is relative to the repository's root.
	path     string
	blocks   []codeBlock
	links    []string
	headings []string
}

type codeBlock struct {
	language, text string
}

func readManual(t *testing.T) []page {
	t.Helper()
	docs, err := os.ReadDir(filepath.Join(root, "docs"))
	if err != nil {
		t.Fatal(err)
	}
	pages := []page{readPage(t, "README.md"), readPage(t, "examples/README.md")}
	for _, doc := range docs {
		if filepath.Ext(doc.Name()) == ".md" {
			pages = append(pages, readPage(t, "docs/"+doc.Name()))
		}
	}
	return pages
}

// readFile undoes the line ends of a checkout on Windows.
func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source := []byte(readFile(t, path))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	p := page{path: path}
	err := ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, codeBlock{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, codeBlock{text: string(node.Lines().Value(source))})
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.headings = append(p.headings, string(node.Lines().Value(source)))
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}
