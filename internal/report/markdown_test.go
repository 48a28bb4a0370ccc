package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type parsedMarkdown struct {
	kinds map[string]int
	// prose is the text outside code, where GitHub looks for mentions.
	prose  string
	spans  []string
	blocks []string
}

func parseMarkdown(t *testing.T, page string) parsedMarkdown {
	source := []byte(page)
	parsed := parsedMarkdown{kinds: map[string]int{}}
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	expect(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		parsed.kinds[node.Kind().String()]++
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			parsed.blocks = append(parsed.blocks, string(node.Lines().Value(source)))
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				parsed.spans = append(parsed.spans, string(node.Value(source)))
			} else {
				parsed.prose += string(node.Value(source))
			}
		}
		return ast.WalkContinue, nil
	}), nil)
	return parsed
}

func TestMarkdown(t *testing.T) {
	r := matrixReport(t)
	r.Results = append(r.Results, uncheckedResult())
	page := parseMarkdown(t, written(t, "markdown", r))
	expect(t, page.kinds["TableRow"], 3)
	expectContains(t, page.prose, "chartcheck: UNCHECKED", "unchecked", "chartcheck could not check")
	expectContains(t, strings.Join(page.spans, "\n"), "deploy/chart/templates/widget.yaml:6")
	if len(page.blocks) != 2 {
		t.Fatalf("got the blocks %q, want a cause and one finding", page.blocks)
	}
	expectContains(t, page.blocks[0], "the server did not start")
	expectContains(t, page.blocks[1], "--> deploy/chart/templates/widget.yaml:6", "^^^", "with a.yaml", "with b.yaml")
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	page := parseMarkdown(t, written(t, "markdown", hostileReport(t)))
	for _, kind := range []string{"RawHTML", "HTMLBlock", "Link", "AutoLink", "Image"} {
		if page.kinds[kind] > 0 {
			t.Errorf("the page has a %s", kind)
		}
	}
	if strings.ContainsAny(page.prose, "@#`<[") {
		t.Errorf("chart text outside code: %s", page.prose)
	}
	expect(t, page.kinds["Heading"], 1)
	expect(t, page.kinds["TableCell"], 3*8)
	expect(t, len(page.blocks), 4)
	expectContains(t, page.prose, "fail11") // The counts are still in their own cells.
}

func TestMarkdownFitsAComment(t *testing.T) {
	var results []finding.Result
	for i := range 1000 {
		result := resultWith()
		if i >= 500 {
			result = resultWith(bare(finding.Error, "render", fmt.Sprint(i, strings.Repeat("é", 10_000))))
		}
		result.Chart = fmt.Sprint("charts/", i)
		results = append(results, result)
	}
	markdown := written(t, "markdown", reportOf(t, results...))
	if len(markdown) > 65_536 {
		t.Errorf("got %d bytes", len(markdown))
	}
	page := parseMarkdown(t, markdown)
	expect(t, page.spans[0], "charts/500")
	expectContains(t, page.blocks[0], "cut to fit")
	expectContains(t, page.prose,
		fmt.Sprintf("%d table rows, %d findings", 1000-page.kinds["TableRow"], 500-len(page.blocks)))
}
