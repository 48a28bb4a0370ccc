// Package ties works out how the releases of a plan depend on each other.
package ties

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// Thing is an object, or without a name a kind.
type Thing workload.Target

func (t Thing) String() string {
	if t.Name == "" {
		return "the kind " + workload.Target(t).GroupKind().String()
	}
	return t.Kind + " " + t.Name
}

func thingOf(object *unstructured.Unstructured) Thing {
	return Thing(workload.TargetOf(object))
}

func ofKind(kind schema.GroupKind) Thing {
	return Thing{Group: kind.Group, Kind: kind.Kind}
}

func namespace(name string) Thing {
	return Thing{Kind: "Namespace", Name: name}
}

// Needs are what a release takes from the cluster.
type Needs struct {
	// own are its objects, and used the kinds, namespaces and objects that those name.
	own, used sets.Set[Thing]
	sources   []render.File
	// account deploys it, if it has a name. onServices says that any Service may be that of a webhook.
	account    Thing
	onServices bool
}

// OnRightsOf adds the roles and bindings of the ServiceAccount that deploys.
func (n *Needs) OnRightsOf(namespace, name string) {
	n.account = Thing{Kind: "ServiceAccount", Namespace: namespace, Name: name}
	n.used.Insert(n.account)
}

// OnServices adds the Services that come.
func (n *Needs) OnServices() {
	n.onServices = true
}

// NeedsOf takes an object that names no namespace to be both in the release's and in none.
func NeedsOf(objects []*unstructured.Unstructured, home string, sources []render.File) *Needs {
	n := &Needs{own: sets.New[Thing](), used: sets.New(namespace(home)), sources: sources}
	add := func(to sets.Set[Thing], thing Thing) {
		to.Insert(thing)
		thing.Namespace = cmp.Or(thing.Namespace, home)
		to.Insert(thing)
	}
	for _, object := range objects {
		add(n.own, thingOf(object))
		n.used.Insert(ofKind(object.GroupVersionKind().GroupKind()), namespace(cmp.Or(object.GetNamespace(), home)))
		for _, named := range workload.Dependencies(object) {
			add(n.used, Thing(named.Target))
		}
	}
	return n
}

// Change is what a release has done to an object. One of Before and After may be nil.
type Change struct {
	Release       string
	Before, After *unstructured.Unstructured
	// IsPolicy says that it can judge any write.
	IsPolicy bool
}

// Object is the one that has changed.
func (c Change) Object() *unstructured.Unstructured {
	return cmp.Or(c.After, c.Before)
}

// Removes reports whether it deletes the object, or the CRD of the kind.
func (c Change) Removes(thing Thing) bool {
	return c.After == nil &&
		(thingOf(c.Before) == thing || crd.Is(c.Before) && thing == ofKind(crd.Kind(c.Before)))
}

// ReachedBy returns the first of the changes that could alter the release's next deploy, or nil.
func (n *Needs) ReachedBy(changes []Change) *Change {
	if n == nil {
		return nil
	} else if at := slices.IndexFunc(changes, n.isReachedBy); at >= 0 {
		return &changes[at]
	}
	return nil
}

func (n *Needs) isReachedBy(c Change) bool {
	object, comesOrGoes := c.Object(), c.Before == nil || c.After == nil
	thing := thingOf(object)
	switch {
	case c.IsPolicy, n.own.Has(thing):
		return true
	case n.onServices && thing.Kind == "Service" && c.Before == nil:
		return true
	case n.account.Name != "" && thing.Group == "rbac.authorization.k8s.io":
		return !strings.HasSuffix(thing.Kind, "Binding") &&
			(thing.Namespace == "" || n.used.Has(namespace(thing.Namespace))) ||
			slices.ContainsFunc([]*unstructured.Unstructured{c.Before, c.After}, n.bindsAccount)
	case crd.Is(object):
		// A template may ask .Capabilities for an API that it does not use yet.
		return (comesOrGoes || !reflect.DeepEqual(c.Before.Object["spec"], c.After.Object["spec"])) &&
			(n.used.Has(ofKind(crd.Kind(object))) || n.mentions(crd.Kind(object).Group+"/"))
	case thing.Group == "" && (thing.Kind == "ResourceQuota" || thing.Kind == "LimitRange"):
		return n.used.Has(namespace(thing.Namespace))
	case n.used.Has(thing):
		return comesOrGoes || thing == namespace(thing.Name)
	}
	return n.mentions("lookup ", `"`+thing.Kind+`"`) &&
		(thing.Namespace == "" || n.used.Has(namespace(thing.Namespace)) || n.mentions(thing.Name))
}

// bindsAccount errs on the side of yes, as a subject may be a user's or a group's name too.
func (n *Needs) bindsAccount(binding *unstructured.Unstructured) bool {
	if binding == nil {
		return false
	}
	subjects := fmt.Sprint(binding.Object["subjects"])
	return strings.Contains(subjects, n.account.Name) || strings.Contains(subjects, "system:serviceaccounts")
}

// mentions reports whether one template has all the texts.
func (n *Needs) mentions(texts ...string) bool {
	return mention(n.sources, texts...)
}

func mention(sources []render.File, texts ...string) bool {
	return slices.ContainsFunc(sources, func(file render.File) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(file.Data, []byte(text)) })
	})
}
