package needs

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// nearest returns the name that differs by a slip, or by a prefix such as the release's name.
func nearest(name string, names []string) string {
	if closest, found := suggest.Closest(name, names); found {
		return closest
	}
	for _, other := range names {
		if strings.HasSuffix(name, "-"+other) || strings.HasSuffix(other, "-"+name) {
			return other
		}
	}
	return ""
}

// twinOf names an object of the release that a reference seems to mean, and that has no such use yet.
func (s *survey) twinOf(missing workload.Target) string {
	var names []string
	for _, index := range s.writes {
		own := workload.TargetOf(s.journal[index].Stated)
		switch {
		case s.used[own]:
		case own.GroupKind() == missing.GroupKind() && own.Namespace == missing.Namespace:
			names = append(names, own.Name)
		case own.Name != missing.Name:
		case own.Kind == missing.Kind, areAlike(own.Kind, missing.Kind), own.Group == "apps" && missing.Group == "apps":
			return s.journal[index].Stated.GetAPIVersion() + " " + own.String()
		}
	}
	return nearest(missing.Name, names)
}

func areAlike(kind, other string) bool {
	pair := []string{min(kind, other), max(kind, other)}
	return slices.Equal(pair, []string{"ClusterRole", "Role"}) || slices.Equal(pair, []string{"ConfigMap", "Secret"})
}
