package values

import (
	"context"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/render"
)

// findUnused names the topmost key of each branch that is not read. A copy of a default loses nothing.
func (s *survey) findUnused(ctx context.Context, others func() []*render.Chart) {
	given := s.Chart.Given()
	var unread []fieldpath.Path
	for _, path := range leaves(given) {
		value, _ := path.Get(given)
		if list, isList := value.([]any); isList && len(list) == 0 || value == "" ||
			slices.ContainsFunc(unread, path.HasPrefix) ||
			isSame(defaultOf(s.Chart.Root, path), value) || s.read().Reads(path) {
			continue
		}
		for !s.read().Reads(path[:len(path)-1]) {
			path = path[:len(path)-1]
		}
		unread = append(unread, path)
	}
	if len(unread) == 0 {
		return
	}
	documents := documentsOf(s.Chart.ValueFiles)
	unread = slices.DeleteFunc(unread, func(path fieldpath.Path) bool { return holdsAnchor(documents, path) })
	// A key can count without being named, as when it is all that makes its map true.
	counting := culprits(unread, len(unread), func(paths []fieldpath.Path) bool {
		if s.Run.Err != nil {
			return false
		}
		changes, err := s.changes(ctx, nested(paths, nil))
		return changes || err != nil
	})
	for _, path := range unread {
		if slices.ContainsFunc(counting, path.HasPrefix) {
			continue
		}
		s.e.Values.Unused = append(s.e.Values.Unused, evidence.UnusedValue{
			Setting: evidence.Setting{Path: path, Of: s.of}, Nearest: s.nearestTo(path),
			IsShared: path[0].Key == "global" || slices.ContainsFunc(others(), func(other *render.Chart) bool {
				_, isGiven := path.Get(other.Given())
				return isGiven && other.Name != s.Chart.Name
			}),
		})
	}
}

// defaultOf is nil where neither the chart nor the subchart has one.
func defaultOf(chart *render.Part, path fieldpath.Path) any {
	stated, has := path.Get(chart.Defaults)
	if subcharts := chart.Named()[path[0].Key]; !has && len(path) > 1 && len(subcharts) > 0 {
		return defaultOf(subcharts[0], path[1:])
	}
	return stated
}

// nearestTo knows that a subchart with an alias gets no values by its own name.
func (s *survey) nearestTo(unread fieldpath.Path) fieldpath.Path {
	for _, dependency := range s.Chart.Root.Dependencies {
		if dependency.Alias != "" && slices.Equal(unread, fieldpath.Keys(dependency.Name)) {
			return fieldpath.Keys(dependency.Alias)
		}
	}
	return s.read().Nearest(unread)
}

// holdsAnchor is true of a key that is there for its aliases. A deployer may have resolved those, so
// the names that are usual for such keys count too.
func holdsAnchor(documents []*yamldoc.Document, path fieldpath.Path) bool {
	name := path[len(path)-1].Key
	return strings.HasPrefix(name, "x-") || strings.IndexAny(name, "._") == 0 ||
		slices.ContainsFunc(documents, func(doc *yamldoc.Document) bool { return doc.HasAnchor(path) })
}

// valueFiles are those of the user, the strongest first, and then the chart's own if it can be edited.
func (s *survey) valueFiles() []render.File {
	files := slices.Clone(s.Chart.ValueFiles)
	slices.Reverse(files)
	for _, file := range s.Chart.Files {
		if file.Name == "values.yaml" && s.Chart.IsDir && !s.Entry.Foreign {
			files = append(files, render.File{Name: evidence.Defaults, Data: file.Data})
		}
	}
	return files
}

func documentsOf(files []render.File) (documents []*yamldoc.Document) {
	for _, file := range files {
		for _, part := range yamldoc.Parts(string(file.Data)) {
			if doc, err := yamldoc.Parse(part.Body); err == nil {
				documents = append(documents, doc)
			}
		}
	}
	return documents
}

func (s *survey) findRepeated() {
	for _, file := range s.valueFiles() {
		for _, part := range yamldoc.Parts(string(file.Data)) {
			for _, path := range fields.Duplicates(part.Body) {
				s.e.Values.Repeated = append(s.e.Values.Repeated,
					evidence.Setting{Path: path, File: file.Name, Of: s.of})
			}
		}
	}
}
