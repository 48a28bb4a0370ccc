package render

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

var hookAnnotation = regexp.MustCompile(`helm\.sh/hook(?:["']?\s*:\s*["']?([^"'\n#]*)|["'])`)

// knownHooks asks Helm's own sorter, which drops a document whose hook it does not know.
func knownHooks(events string) bool {
	probe := fmt.Sprintf("metadata: {annotations: {%s: %q}}", release.HookAnnotation, events)
	hooks, _, err := releaseutil.SortManifests(map[string]string{"probe": probe}, nil, nil)
	return err == nil && len(hooks) == 1
}

func namesUnknownHook(text string) bool {
	isUnknown := func(match []string) bool { return !knownHooks(match[1]) }
	return strings.Contains(text, release.HookAnnotation) &&
		slices.ContainsFunc(hookAnnotation.FindAllStringSubmatch(text, -1), isUnknown)
}

func holdsUnknownHook(values map[string]any) (unknown bool) {
	fieldpath.Walk(values, func(at fieldpath.Path, value any) bool {
		if text, isText := value.(string); isText {
			isAnnotation := at[len(at)-1].Key == release.HookAnnotation
			unknown = unknown || isAnnotation && !knownHooks(text) || namesUnknownHook(text)
		}
		return !unknown
	})
	return unknown
}

func isPartial(name string) bool {
	return strings.HasPrefix(path.Base(name), "_")
}

// renderSuspects renders again the templates that may give an unknown hook, as Helm only logs what
// it drops. That is none in most charts, and all if the hook may come from a helper or a value.
func (r *Run) renderSuspects(ctx context.Context, templates []File) (map[string]string, error) {
	suspects, all := sets.New[string](), holdsUnknownHook(r.Values())
	for _, template := range templates {
		if namesUnknownHook(string(template.Data)) {
			suspects.Insert(template.Name)
			all = all || isPartial(template.Name) || bytes.Contains(template.Data, []byte("define "))
		}
	}
	if !all {
		if suspects.Len() == 0 {
			return nil, nil
		}
		files, err := r.Render(ctx, func(name string, source []byte) []byte {
			if isPartial(name) || suspects.Has(name) {
				return source
			}
			return nil
		})
		// It fails if a suspect includes a template that was left out.
		if err == nil {
			return files, nil
		}
	}
	return r.Render(ctx, func(_ string, source []byte) []byte { return source })
}

func (r *Run) droppedHooks(ctx context.Context, templates []File) ([]*Object, error) {
	files, err := r.renderSuspects(ctx, templates)
	if err != nil {
		return nil, fmt.Errorf("rendering the chart a second time: %w", err)
	}
	var dropped []*Object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if isPartial(name) || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, doc := range split(name, files[name]) {
			if !strings.Contains(doc.raw, release.HookAnnotation) {
				continue
			}
			stated := parseLeniently(doc.raw)
			if events, isHook := stated.GetAnnotations()[release.HookAnnotation]; isHook && !knownHooks(events) {
				hook := &Object{Phase: PhasePreHook, Template: name, Text: doc.text(), Item: -1, Stated: stated}
				dropped = append(dropped, hook)
			}
		}
	}
	return dropped, nil
}
