package manual_test

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// anchorOf is GitHub's rule.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range readManual(t) {
		for _, link := range p.links {
			parsed, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", p.path, err)
				continue
			}
			if parsed.IsAbs() {
				continue
			}
			target := p.path
			if parsed.Path != "" {
				target = path.Join(path.Dir(p.path), parsed.Path)
			}
			isLinked := func(heading string) bool { return anchorOf(heading) == parsed.Fragment }
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s: %v", p.path, link, err)
			} else if parsed.Fragment != "" && !slices.ContainsFunc(readPage(t, target).headings, isLinked) {
				t.Errorf("%s links to %s, but %s has no such heading", p.path, link, target)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	listed := readPage(t, "README.md").links
	for _, p := range readManual(t) {
		if strings.HasPrefix(p.path, "docs/") && !slices.Contains(listed, p.path) {
			t.Errorf("README.md does not link to %s", p.path)
		}
	}
}
