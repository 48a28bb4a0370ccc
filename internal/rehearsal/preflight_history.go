package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/rerender"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// history is what Helm will still read of a release's records.
type history struct {
	name, namespace string
	// deployed and last may be nil, or the same.
	deployed, last *revision
	// damaged has the records that do not decode.
	damaged []damagedRecord
}

type revision struct {
	*record.Release
	object *unstructured.Unstructured
}

type damagedRecord struct {
	revision int
	cause    error
}

// readHistories keeps only the records that can matter, as a cluster may have thousands.
func readHistories(ctx context.Context, m *mirror.Mirror, namespace string) (all []*history, _ error) {
	for _, inConfigMaps := range []bool{false, true} {
		byName := map[string]*history{}
		selector := record.Selector("") + ",status!=superseded"
		query := target.Query{Resource: record.Resource(inConfigMaps), Namespace: namespace, LabelSelector: selector}
		err := m.State.List(ctx, query, func(object *unstructured.Unstructured) error {
			name := cmp.Or(object.GetLabels()["name"], object.GetName())
			key := object.GetNamespace() + "/" + name
			if byName[key] == nil {
				byName[key] = &history{name: name, namespace: object.GetNamespace()}
			}
			byName[key].add(object)
			return nil
		})
		if errors.Is(err, target.ErrUnreadable) {
			return nil, fmt.Errorf("cannot read the release records (a snapshot needs --releases, "+
				"a user the right to list them): %w", err)
		} else if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(byName)) {
			if h := byName[key]; h.last == nil || h.last.Status != "uninstalled" || h.deployed != nil {
				all = append(all, h)
			}
		}
	}
	return all, nil
}

func (h *history) add(object *unstructured.Unstructured) {
	release, err := record.Decode(object)
	if err != nil {
		number, _ := strconv.Atoi(object.GetLabels()["version"])
		h.damaged = append(h.damaged, damagedRecord{number, err})
		return
	}
	read := &revision{release, object}
	if h.last == nil || h.last.Revision < read.Revision {
		h.last, h.namespace = read, cmp.Or(read.Namespace, h.namespace)
	}
	if read.Status == "deployed" && (h.deployed == nil || h.deployed.Revision < read.Revision) {
		h.deployed = read
	}
}

// judge says how the release would fare after the move, and counts its objects.
func (h *history) judge(ctx context.Context, m *mirror.Mirror, again Rerenderer, checked *int) (drafts []rules.Draft) {
	for _, each := range h.damaged {
		isLast := h.last == nil || each.revision >= h.last.Revision
		drafts = append(drafts, rules.DamagedRecord(h.name, h.namespace, each.cause, isLast))
	}
	if h.last == nil {
		return drafts
	}
	drafts = append(drafts, rules.LastRevision(h.last.Release)...)
	current, told := cmp.Or(h.deployed, h.last), sets.New[finding.Object]()
	report := func(release *record.Release, objects []*unstructured.Unstructured, where rules.Stranding) {
		for _, removed := range removedOf(m, objects) {
			if name := evidence.Identify(removed.Object); !told.Has(name) {
				told.Insert(name)
				drafts = append(drafts, rules.Stranded(release, removed, where))
			}
		}
	}
	objects := current.Objects()
	*checked = len(objects)
	report(current.Release, objects, rules.InCurrent)
	if h.last != current {
		report(h.last.Release, h.last.Objects(), rules.InLast)
	}

	objects, shortfalls := current.afterMove(ctx, m, again)
	// Whether a custom resource is rendered may depend on a lookup, and its CRD does not move.
	report(current.Release, lists.Filter(objects, func(object *unstructured.Unstructured) bool {
		return catalog.IsBuiltIn(object.GroupVersionKind().Group)
	}), rules.InChart)
	return append(drafts, shortfalls...)
}

var subchartSource = regexp.MustCompile(`(?m)^# Source: [^/]+/charts/([^/]+)/`)

// afterMove returns what the revision's chart would render then, and a finding for what it would not.
func (r *revision) afterMove(
	ctx context.Context, m *mirror.Mirror, again Rerenderer,
) (objects []*unstructured.Unstructured, _ []rules.Draft) {
	content, _ := record.Unpack(r.object) // It has been decoded.
	request := rerender.Request{Release: content, Server: m.Lease.Version, APIs: m.CRDs.APIs().APIVersions()}
	moved, err := again(ctx, request)
	if err != nil {
		return nil, []rules.Draft{rules.NotRerendered(r.Release, m.Lease.Minor(), err.Error()).Prominently()}
	}
	for _, manifest := range moved.Manifests {
		objects = append(objects, yamldoc.Objects(manifest)...)
	}
	// Those with objects of their own need not be declared.
	deployed := sets.New[string]()
	for _, match := range subchartSource.FindAllStringSubmatch(r.Manifest, -1) {
		deployed.Insert(match[1])
	}
	subcharts := sets.List(deployed.Union(sets.New(moved.Subcharts...)))
	why := "its record lacks the subcharts " + strings.Join(subcharts, ", ")
	switch facts := m.Facts(); {
	case moved.Error != "":
		m.Saw(r.object)
		request.Server, request.APIs = facts.Version, catalog.New(facts.Groups, facts.Resources).APIVersions()
		if today, err := again(ctx, request); err == nil && today.Error == "" {
			return nil, []rules.Draft{rules.Undeployable(r.Release, m.Lease.Minor(), moved.Error)}
		}
		why = "it does not render from its record, without subcharts and lookup"
	case len(subcharts) == 0:
		return objects, nil
	}
	note := rules.NotRerendered(r.Release, m.Lease.Minor(), why)
	note.Prominent = len(deployed) > 0
	return objects, []rules.Draft{note}
}

func removedOf(m *mirror.Mirror, objects []*unstructured.Unstructured) (all []rules.Removed) {
	apis, facts := m.CRDs.APIs(), m.Facts()
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if _, served := apis.Find(kind); served || slices.Contains(facts.Unavailable, object.GetAPIVersion()) {
			continue
		}
		removed := rules.Removed{Object: object, Minor: m.Lease.Minor()}
		if others := apis.Versions(kind.GroupKind()); len(others) > 0 {
			removed.Replacement = others[0].APIVersion()
		}
		resource, _, _ := facts.ResourceFor(kind.GroupKind())
		_, removed.ServedToday = facts.Serves(kind.GroupVersion().WithResource(resource.Resource))
		all = append(all, removed)
	}
	return all
}
