package explore

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/policy"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// piece is an object, with what ties it to others.
type piece struct {
	*render.Object
	references  []workload.Reference
	pods        *workload.Workload
	hasNodePort bool
}

// ties has the pieces of each document. A list has one for each item, as it would cost a new sandbox.
type ties map[*render.Object][]*piece

func (t ties) piecesOf(r *rendering) (all []*piece) {
	for _, document := range r.objects() {
		if t[document] == nil {
			for _, stated := range yamldoc.Flatten(document.Stated.Object) {
				t[document] = append(t[document], newPiece(document, stated))
			}
		}
		all = append(all, t[document]...)
	}
	return all
}

func newPiece(document *render.Object, stated *unstructured.Unstructured) *piece {
	p := &piece{Object: document, references: workload.References(stated)}
	p.hasNodePort = stated.GetKind() == "Service" && strings.Contains(document.Text, "odePort")
	if p.pods, _ = workload.Of(stated); document.Stated.IsList() || document.Item >= 0 {
		text, _ := json.Marshal(stated.Object) // It was decoded from JSON.
		p.Object = new(*document)
		p.Text, p.Stated = string(text), stated
	}
	return p
}

// needs goes by kinds and names alone, which errs on the side of too much.
func (p *piece) needs(other *piece) bool {
	kind, name, group := other.Stated.GetKind(), other.Stated.GetName(), p.Stated.GroupVersionKind().Group
	switch {
	case kind == "CustomResourceDefinition" && crd.Kind(other.Stated) == p.Stated.GroupVersionKind().GroupKind(),
		kind == "APIService" && strings.HasSuffix(name, "."+group),
		strings.HasSuffix(kind, "WebhookConfiguration") && policy.MayMatch(other.Stated, group),
		kind == p.Stated.GetKind() && name == p.Stated.GetName(),
		p.hasNodePort && other.hasNodePort:
		return true
	}
	return slices.ContainsFunc(p.references, other.answers)
}

func (p *piece) answers(r workload.Reference) bool {
	if r.Use == workload.Selected {
		return p.pods != nil && p.pods.MayMatch(r.Selector)
	}
	return r.Kind == p.Stated.GetKind() && r.Name == p.Stated.GetName()
}

func (p *piece) isOfKind(r workload.Reference) bool {
	return r.Use == workload.Selected && p.pods != nil || r.Kind == p.Stated.GetKind()
}

// governs is true of an object that can bear on any other, without being named by it.
func (p *piece) governs() bool {
	group := p.Stated.GroupVersionKind().Group
	return strings.Contains(p.Stated.GetKind(), "AdmissionPolicy") || strings.HasSuffix(group, "kyverno.io") ||
		strings.HasSuffix(group, "gatekeeper.sh") || slices.Contains([]string{
		"Namespace", "ResourceQuota", "LimitRange", "PersistentVolume", "StorageClass", "PriorityClass",
	}, p.Stated.GetKind())
}

// excerpt returns the objects whose verdicts may differ from one rendering to the next, with all that they need.
// It is false if that may be any.
func (t ties) excerpt(before, after *rendering) (objects []*render.Object, isPart bool) {
	old, all := t.piecesOf(before), t.piecesOf(after)
	differing := slices.Concat(absentFrom(old, all), absentFrom(all, old))
	if slices.ContainsFunc(differing, (*piece).governs) {
		return nil, false
	}
	taken := sets.New[*piece]()
	var take func(*piece)
	take = func(p *piece) {
		taken.Insert(p)
		// A reference that leads nowhere is judged by what it may have meant.
		dangling := lists.Filter(p.references, func(r workload.Reference) bool {
			return !slices.ContainsFunc(all, func(other *piece) bool { return other.answers(r) })
		})
		for _, other := range all {
			if !taken.Has(other) &&
				(other.governs() || p.needs(other) || slices.ContainsFunc(dangling, other.isOfKind)) {
				take(other)
			}
		}
	}
	for _, p := range all {
		if !taken.Has(p) && slices.ContainsFunc(differing, p.needs) {
			take(p)
		}
	}
	for _, p := range all {
		if taken.Has(p) {
			objects = append(objects, p.Object)
		}
	}
	return objects, true
}

// absentFrom returns the pieces whose text the others do not have as often.
func absentFrom(others, pieces []*piece) (absent []*piece) {
	counts := map[string]int{}
	for _, p := range others {
		counts[p.Text]++
	}
	for _, p := range pieces {
		if counts[p.Text]--; counts[p.Text] < 0 {
			absent = append(absent, p)
		}
	}
	return absent
}
