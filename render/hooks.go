package render

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/chartcheck/chartcheck/internal/fieldpath"
)

var hookAnnotation = regexp.MustCompile(`helm\.sh/hook(?:["']?\s*:\s*["']?([^"'\n#]*)|["'])`)

// knownHooks asks Helm's own sorter, which drops a document whose hook it does not know.
func knownHooks(events string) bool {
	probe := fmt.Sprintf("metadata: {annotations: {%s: %q}}", release.HookAnnotation, events)
	hooks, _, err := releaseutil.SortManifests(map[string]string{"probe": probe}, nil, nil)
	return err == nil && len(hooks) == 1
}

// mayHaveUnknownHooks saves most charts a second render: Helm only logs what it drops.
func mayHaveUnknownHooks(templates []File, values func() map[string]any) bool {
	for _, template := range templates {
		if !strings.Contains(string(template.Data), release.HookAnnotation) {
			continue
		}
		for _, match := range hookAnnotation.FindAllSubmatch(template.Data, -1) {
			if !knownHooks(string(match[1])) {
				return true
			}
		}
	}
	unknown := false
	fieldpath.Walk(values(), func(at fieldpath.Path, value any) bool {
		if text, isText := value.(string); isText {
			isHook := at[len(at)-1].Key == release.HookAnnotation
			unknown = unknown || isHook && !knownHooks(text) || hookAnnotation.MatchString(text)
		}
		return !unknown
	})
	return unknown
}

func (d *deployment) droppedHooks() ([]*Object, error) {
	files, err := d.run.Render(d.ctx, func(_ string, source []byte) []byte { return source })
	if err != nil {
		return nil, fmt.Errorf("rendering the chart a second time: %w", err)
	}
	var dropped []*Object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(path.Base(name), "_") || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, doc := range split(name, files[name]) {
			if !strings.Contains(doc.raw, release.HookAnnotation) {
				continue
			}
			stated := parseLeniently(doc.raw)
			if events, isHook := stated.GetAnnotations()[release.HookAnnotation]; isHook && !knownHooks(events) {
				dropped = append(dropped, &Object{Phase: PhasePreHook, Template: name, Text: doc.text(), Item: -1, Stated: stated})
			}
		}
	}
	return dropped, nil
}
