package probe

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/render"
)

// question matches a template's call of Has, and its argument if that is written out.
var question = regexp.MustCompile(`APIVersions\.Has\b(?:\s+"([^"]*)")?`)

// findUnrendered renders the chart again as for a cluster that has every CRD, if a template asks for one.
func findUnrendered(ctx context.Context, e *evidence.Evidence, run *render.Run) {
	if !e.Cluster.Blank || run == nil || run.Err != nil || run.RenderGenerously == nil {
		return
	}
	served, asked, asksAnywhere := e.Cluster.APIs.APIVersions(), map[string][]string{}, false
	for _, file := range run.Sources {
		if apis := unanswered(string(file.Data), served); len(apis) > 0 {
			asked[file.Name], asksAnywhere = apis, asksAnywhere || trace.Defines(file.Data)
		}
	}
	if len(asked) == 0 {
		return
	}
	all := func(_ string, source []byte) []byte { return source }
	chosen := func(name string, source []byte) []byte {
		if !asksAnywhere && asked[name] == nil && !trace.Defines(source) {
			return nil
		}
		return source
	}
	files, err := run.RenderGenerously(ctx, chosen)
	if err != nil && !asksAnywhere {
		// A template may include another by its file's name.
		chosen = all
		files, err = run.RenderGenerously(ctx, chosen)
	}
	if err != nil {
		return
	}
	real, err := run.Render(ctx, chosen)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err == nil && files[name] != real[name] && path.Base(name) != "NOTES.txt" {
			e.Unrendered = append(e.Unrendered, surplus(name, files[name], real[name], asked[name])...)
		}
	}
}

// unanswered lists the custom APIs that a template asks for in vain, with "" for one that it works out.
func unanswered(source string, served []string) (asked []string) {
	if !strings.Contains(source, "APIVersions") {
		return nil
	}
	for _, match := range question.FindAllStringSubmatch(source, -1) {
		if api := match[1]; api == "" || render.IsCustomAPI(api) && !slices.Contains(served, api) {
			asked = append(asked, api)
		}
	}
	return asked
}

// surplus counts objects by their kind, as a name may be random.
func surplus(template, generous, real string, asked []string) (more []evidence.Unrendered) {
	rendered := map[schema.GroupKind]int{}
	for _, object := range yamldoc.Objects(real) {
		rendered[object.GroupVersionKind().GroupKind()]++
	}
	for _, object := range yamldoc.Objects(generous) {
		kind := object.GroupVersionKind().GroupKind()
		if rendered[kind]--; rendered[kind] >= 0 {
			continue
		}
		api := object.GetAPIVersion()
		if !render.IsCustomAPI(api) {
			api = strings.Join(sets.List(sets.New(asked...).Delete("")), " or ")
		}
		more = append(more, evidence.Unrendered{Object: evidence.Identify(object), Template: template, API: api})
	}
	return more
}
