// Package trace learns which part of which template wrote each byte of a rendered file, and from
// which value.
//
// Every template gets a twin that writes a marker before each of its nodes. Markers never reach a
// chart's own functions: what an include returns is written aside with its markers, and handed on
// without them. So each template still runs once, on the same data, and a pipe into sha256sum or
// fromYaml gives what it gave before.
package trace

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// A marker is markOpen, a site's number, and markClose. An aside has a colon and the included text
// after the number. Within that text markClose becomes markNested, so that one flat pattern can
// strip nested asides. All three are Unicode noncharacters, which no text is meant to hold.
const (
	markOpen    = "\ufdd0"
	markClose   = "\ufdd1"
	markNested  = "\ufdd2"
	markPattern = markOpen + "[^" + markClose + "]*" + markClose
	twinPrefix  = "chartcheck traced "
)

var failureMarker = regexp.MustCompile(markOpen + `(\d+)` + markClose + `(?s:(.*))`)

// Location is a range of a template's source.
type Location struct {
	// Template is Helm's name for the file.
	Template string
	// Source is the whole file.
	Source string
	yamldoc.Span
}

type siteKind int

const (
	textSite    siteKind = iota
	actionSite           // prints a pipeline, or assigns it
	branchSite           // comes before an if, with or range
	withSite             // begins the body of a with
	rangeSite            // begins one turn of a range
	includeSite          // holds an aside
	failureSite          // a call of fail or required
)

// site is a node of a template that writes a marker.
type site struct {
	kind siteKind
	Location
	// depth counts the enclosing scopes. It stands in for closing markers, which break would skip.
	depth int
	pipe  *parse.PipeNode
}

// Program rewrites the templates of one chart and reads their output. The zero value is ready.
type Program struct {
	// OpaqueIncludes leaves includes untraced. Tracing moves them to the front of their action,
	// which matters to the rare action whose arguments change each other's data.
	OpaqueIncludes bool

	sites     []*site
	rewritten map[string][]byte
}

// Rewrite returns a template's source with markers. One that does not parse is left for Helm to report.
func (p *Program) Rewrite(name string, source []byte) []byte {
	if p.rewritten == nil {
		p.rewritten = map[string][]byte{}
	}
	if _, done := p.rewritten[name]; !done {
		p.rewritten[name] = p.rewrite(name, string(source))
	}
	return p.rewritten[name]
}

func (p *Program) rewrite(name, source string) []byte {
	trees := map[string]*parse.Tree{}
	parser := parse.New(name)
	parser.Mode = parse.SkipFuncCheck
	if _, err := parser.Parse(source, "", "", trees); err != nil {
		return []byte(source)
	}
	w := writer{program: p, template: name, source: source, actions: Actions(source)}
	for _, defined := range slices.Sorted(maps.Keys(trees)) {
		root, twin := trees[defined].Root, strconv.Quote(twinPrefix+defined)
		plain := "{{" + stripped("(include "+twin+" .)") + "}}"
		w.printf("{{define %s}}", twin)
		if parse.IsEmptyTree(root) {
			// An empty definition does not replace an earlier one, so it must stay empty.
			plain = root.String()
			w.printf("%s", plain)
		} else {
			w.list(root, 0)
		}
		w.printf("{{end}}")
		if defined != name {
			w.printf("{{define %q}}%s{{end}}", defined, plain)
			continue
		}
		// A file keeps its markers when Helm runs it, but not when another file includes it.
		w.printf(`{{if and (kindIs "map" .) (kindIs "map" .Template) (eq (toString .Template.Name) %q)}}`, name)
		w.printf("{{template %s .}}{{else}}%s{{end}}", twin, plain)
	}
	return []byte(w.out.String())
}

func stripped(operand string) string {
	return fmt.Sprintf(`regexReplaceAll "%s" %s ""`, markPattern, operand)
}

// Failure reads the error of a traced render. It returns the call of fail or required that raised
// it, which Helm leaves out when the call is in a helper, and the chart's own message.
func (p *Program) Failure(err error) (call Location, message string, found bool) {
	if match := failureMarker.FindStringSubmatch(err.Error()); match != nil {
		if s := p.site(match[1]); s != nil && s.kind == failureSite {
			return s.Location, match[2], true
		}
	}
	return Location{}, "", false
}

func (p *Program) site(number string) *site {
	index, err := strconv.Atoi(number)
	if err != nil || index < 0 || index >= len(p.sites) {
		return nil
	}
	return p.sites[index]
}
