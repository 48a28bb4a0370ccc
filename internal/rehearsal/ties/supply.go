package ties

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// Supply is what a release brings that others cannot be deployed without.
type Supply struct {
	Release string
	things  []brought
	// unrendered says that only its sources, if there are any, hint at the rest.
	unrendered bool
	sources    []render.File
}

// brought is a thing with the object that brings it, which for a kind is a CRD.
type brought struct {
	Thing
	by finding.Object
}

// SupplyOf reads a deploy, which may have stopped anywhere. What the cluster already has is no part of it.
func SupplyOf(e *evidence.Evidence) Supply {
	s := Supply{Release: e.Options.Release, sources: e.Output.Sources}
	s.unrendered = e.Output.Manifest == "" && (e.Output.Error != "" || len(e.Journal) == 0)
	for _, entry := range e.Journal {
		if entry.IsOfWaiting() || entry.Phase == render.PhaseStored || entry.Outcome == evidence.Kept ||
			entry.Verb != render.VerbWrite && entry.Verb != render.VerbBuild {
			continue
		}
		thing := thingOf(entry.Stated)
		switch by := (finding.Object{Kind: thing.Kind, Namespace: thing.Namespace, Name: thing.Name}); thing.Kind {
		case "CustomResourceDefinition":
			if entry.Before == nil || entry.Stored == nil ||
				!reflect.DeepEqual(entry.Before.Object["spec"], entry.Stored.Object["spec"]) {
				s.things = append(s.things, brought{ofKind(crd.Kind(entry.Stated)), by})
			}
		case "Namespace", "ServiceAccount", "PriorityClass", "RuntimeClass":
			if entry.Before == nil {
				s.things = append(s.things, brought{thing, by})
			}
		}
	}
	return s
}

// Has reports whether the release brings it for certain.
func (s Supply) Has(thing Thing) bool {
	return slices.ContainsFunc(s.things, func(each brought) bool { return each.Thing == thing })
}

// Lack returns the kind or the namespace for want of which a request was refused.
func Lack(entry *evidence.Entry) (_ Thing, found bool) {
	switch {
	case entry == nil:
		return Thing{}, false
	case entry.HasFault(refusal.MissingNamespace):
		return namespace(entry.Faults[0].Subject), true
	}
	kind := entry.Stated.GroupVersionKind().GroupKind()
	return ofKind(kind), entry.HasFault(refusal.UnknownKind) && !catalog.IsBuiltIn(kind.Group)
}

// NeededBy returns something of the supply that a deploy has used, or has lacked and may have got from it.
func (s Supply) NeededBy(e *evidence.Evidence, needs *Needs) (_ Thing, found bool) {
	for _, each := range s.things {
		thing := each.Thing
		isSelfMade := needs.own.Has(thing) ||
			thing == namespace(e.Options.Namespace) && (e.Options.CreateNamespace || e.Cluster.Blank)
		if needs.used.Has(thing) && !isSelfMade {
			return thing, true
		}
	}
	for _, entry := range e.Journal {
		lacked, lacks := Lack(entry)
		if lacks && s.unrendered && (len(s.sources) == 0 || lacked.Name != "" ||
			mention(s.sources, "CustomResourceDefinition", lacked.Group)) {
			return lacked, true
		}
	}
	return Thing{}, false
}

// Less takes out what a controller has written before it failed.
func (s Supply) Less(applied sets.Set[finding.Object]) Supply {
	s.things = slices.DeleteFunc(slices.Clone(s.things), func(each brought) bool { return applied.Has(each.by) })
	return s
}
