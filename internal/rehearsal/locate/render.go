package locate

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

var (
	fileMention = regexp.MustCompile("[\"`/]([\\w.-]+\\.(?:ya?ml|tpl|txt|json))[\"`]")
	errNoEngine = errors.New("the chart cannot be rendered")
)

// tracer renders the chart again with markers, to learn what wrote a document.
type tracer struct {
	*sources
	programs map[bool]*trace.Program
	renders  map[attempt]*rendering
}

// attempt is one way to trace the chart.
type attempt struct {
	// only names the one template to run, beside those that it seems to need. Empty means all.
	only           string
	opaqueIncludes bool
}

// rendering is the outcome of an attempt.
type rendering struct {
	program   *trace.Program
	marked    map[string]string
	err       error
	documents map[string][]traced
}

// traced is one document of a traced file.
type traced struct {
	output *trace.Output
	yamldoc.Span
}

func (t traced) text() string { return t.Of(t.output.Text) }

// attemptsFor lists the ways to trace a template, the cheapest first.
func attemptsFor(template string) []attempt {
	whole := []attempt{{}, {opaqueIncludes: true}}
	if template == "" {
		return whole
	}
	return append([]attempt{{only: template}}, whole...)
}

func (tr *tracer) render(ctx context.Context, a attempt) *rendering {
	if r := tr.renders[a]; r != nil {
		return r
	}
	r := &rendering{program: tr.programs[a.opaqueIncludes], err: errNoEngine, documents: map[string][]traced{}}
	if tr.in.Render == nil || ctx.Err() != nil {
		return r
	}
	mentions := tr.mentionedBy(a.only)
	r.marked, r.err = tr.in.Render(ctx, func(name string, source []byte) []byte {
		needed := a.only == "" || name == a.only || isPartial(name) || slices.Contains(mentions, path.Base(name))
		if !needed && !trace.Defines(source) {
			return nil
		}
		return r.program.Rewrite(name, source)
	})
	if ctx.Err() == nil {
		tr.renders[a] = r
	}
	return r
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// mentionedBy returns the files that a template may include by name, as for a checksum.
func (tr *tracer) mentionedBy(template string) []string {
	file, found := tr.templateFile(template)
	if !found {
		return nil
	}
	names := mentionsIn(file.text())
	for _, c := range tr.root.withSubcharts() {
		for name, data := range c.files {
			if isPartial(name) {
				names = append(names, mentionsIn(string(data))...)
			}
		}
	}
	return names
}

func mentionsIn(source string) []string {
	var names []string
	for _, action := range trace.Actions(source) {
		for _, match := range fileMention.FindAllStringSubmatch(action.Of(source), -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// documents returns those of one template, or of all if none is named.
func (tr *tracer) documents(ctx context.Context, a attempt, template string) (all []traced) {
	r := tr.render(ctx, a)
	for _, name := range slices.Sorted(maps.Keys(r.marked)) {
		if wanted := name == template || template == "" && path.Base(name) != "NOTES.txt"; !wanted {
			continue
		}
		if _, read := r.documents[name]; !read {
			subcharts, _ := splitTemplateName(name)
			// A template that cannot be traced has no documents.
			out, _ := r.program.Read(r.marked[name], tr.in.Values, subcharts)
			r.documents[name] = documentsOf(out)
		}
		all = append(all, r.documents[name]...)
	}
	return all
}

func documentsOf(out *trace.Output) []traced {
	if out == nil {
		return nil
	}
	var documents []traced
	for _, span := range yamldoc.Split(out.Text) {
		documents = append(documents, traced{out, span.Trim(out.Text)})
	}
	return documents
}
