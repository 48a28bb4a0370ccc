package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
	"github.com/chartcheck/chartcheck/render"
)

func unknownKind() rule {
	return rule{
		name:    "unknown-kind",
		summary: "The cluster does not serve an object's kind at its apiVersion.",
		meaning: `Helm maps every kind in the manifest before it creates anything, so a CRD in templates/ or in a
hook comes too late, and an upgrade never installs crds/. The finding says which case it is.`,
		fix: `Put the CRD in crds/ or install it first, or correct the apiVersion or kind. If the real cluster
has the CRD, check against that cluster or pass the CRD with --crds.`,

		eachEntry: checkUnknownKind,
	}
}

func checkUnknownKind(e *inquiry, entry *evidence.Entry) []Draft {
	if entry.Phase == render.PhaseStored || !entry.HasFault(refusal.UnknownKind) {
		return nil
	}
	object := entry.Object
	if object.Stated.IsList() {
		object = firstUnknownItem(e, entry)
	}
	kind := object.Stated.GroupVersionKind()
	if reason := mayBeServed(e, entry, kind); reason != "" {
		draft := about(finding.Note, object, nil, "not checked: %s", reason)
		draft.Rule = notChecked().name
		return []Draft{draft.excuse(finding.Note)}
	}
	field, reason, hint := whyUnknown(e, entry, kind)
	isWanted := field == ""
	if isWanted {
		field, reason, hint = whyAbsent(e, entry, kind)
	}
	draft := about(finding.Error, object, fieldpath.Keys(field), "the cluster does not serve %s in %s: %s",
		kind.Kind, kind.GroupVersion(), reason).detail(entry.Refusal).hint("%s", hint)
	if isWanted && render.IsCustomAPI(kind.Group) && !isMisspelt(e, kind) {
		draft.Want = finding.WantsCRD
	}
	draft.Echoes = e.earlier(entry, func(other *evidence.Entry) bool {
		return (other.Phase == render.PhaseCRDs || other.Phase == render.PhaseManifest && other.Sent != nil) &&
			other.Outcome == evidence.Refused &&
			(defines(other.Object, kind) && crd.ServesVersion(other.Stated, kind.Version) ||
				other.Verb == render.VerbBuild && seemsToDefine(other.Text, kind))
	})
	return []Draft{draft}
}

func firstUnknownItem(e *inquiry, entry *evidence.Entry) *render.Object {
	list := entry.Object
	items, err := list.Stated.ToList()
	for i := 0; err == nil && i < len(items.Items); i++ {
		kind := items.Items[i].GroupVersionKind()
		// The chart's own templates may have made it served by now.
		isNamed := strings.Contains(entry.Refusal, fmt.Sprintf("kind %q in version %q", kind.Kind, kind.GroupVersion()))
		if _, served := e.Cluster.APIs.Find(kind); !served || isNamed {
			item := *list
			item.Item, item.Stated = i, &items.Items[i]
			return &item
		}
	}
	return list
}

// mayBeServed gives a reason to think that the real cluster would serve what the sandbox cannot.
func mayBeServed(e *inquiry, entry *evidence.Entry, kind schema.GroupVersionKind) string {
	if e.Cluster.APIs.Assumes(kind) {
		return "its API is taken to exist, as by --api-versions, but has no schema; pass its CRD with --crds"
	}
	afterPods := entry.Waits > 0 || entry.Phase == render.PhasePostHook && e.Options.Wait
	if !entry.Phase.IsHook() || !afterPods || len(e.Cluster.APIs.Versions(kind.GroupKind())) > 0 {
		return ""
	}
	if slices.ContainsFunc(e.written("APIService"), func(service *unstructured.Unstructured) bool {
		return service.GetName() == kind.Version+"."+kind.Group
	}) {
		return "the chart's own aggregated API serves it"
	}
	writer := e.crdJob
	if writer == nil && entry.Phase == render.PhasePostHook {
		writer = e.crdWorkload
	}
	if writer != nil {
		return fmt.Sprintf("its CRD is not there, but %s runs first and may install it", writer.ID())
	}
	return ""
}

func seemsToDefine(text string, kind schema.GroupVersionKind) bool {
	return strings.Contains(text, "CustomResourceDefinition") && strings.Contains(text, kind.Group) &&
		regexp.MustCompile(`kind"?: *["']?`+regexp.QuoteMeta(kind.Kind)+`\b`).MatchString(text)
}

func defines(object *render.Object, kind schema.GroupVersionKind) bool {
	return kind.Kind != "" && crd.Kind(object.Stated) == kind.GroupKind()
}

// isMisspelt is stricter than a hint, as one project has TCPRoute and UDPRoute.
func isMisspelt(e *inquiry, kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(e.Cluster.APIs.Groups(), func(group string) bool {
		return (group == kind.Group || suggest.IsSlip(kind.Group, group)) &&
			slices.ContainsFunc(e.Cluster.APIs.Entries(group), func(entry catalog.Entry) bool {
				return suggest.IsSlip(kind.GroupKind().String(), entry.Kind+"."+group)
			})
	})
}

// hasCRDIn reports whether the deploy has, in one of these phases, a CRD that serves the kind.
func hasCRDIn(e *inquiry, kind schema.GroupVersionKind, phases ...render.Phase) bool {
	return slices.ContainsFunc(e.own, func(entry *evidence.Entry) bool {
		return slices.Contains(phases, entry.Phase) && defines(entry.Object, kind) &&
			crd.ServesVersion(entry.Stated, kind.Version)
	})
}

// whyUnknown returns nothing if neither the deploy nor the cluster has a CRD for the kind.
func whyUnknown(e *inquiry, entry *evidence.Entry, kind schema.GroupVersionKind) (field, reason, hint string) {
	const moveToCRDs = "move the CRD to crds/, install it first, " +
		"or make this object a post-install and post-upgrade hook"
	for _, shipped := range e.CRDs {
		if !defines(shipped.Object, kind) || !crd.ServesVersion(shipped.Object.Stated, kind.Version) ||
			shipped.Object.Phase != render.PhaseCRDs {
			continue
		}
		if shipped.After != nil && shipped.After.Conflict != "" {
			return "kind", "its CRD has a name that " + shipped.After.Conflict + " already has", "rename one of the two"
		}
		return "kind", "its CRD is in crds/, " + e.whyNotApplied(shipped),
			cmp.Or(e.Terms.ApplyCRDs, "apply it first: "+e.applyCommand(shipped))
	}
	if hasCRDIn(e, kind, render.PhaseManifest) {
		return "kind", "its CRD is in templates/, and Helm maps every kind before it applies any of them", moveToCRDs
	}
	for _, dropped := range e.Output.UnknownHooks {
		if defines(dropped, kind) {
			return "kind", fmt.Sprintf("its CRD is a %q hook, which Helm 3 and 4 skip", hookOf(dropped)),
				"move the CRD to crds/, and remove the annotation"
		}
	}
	if hasCRDIn(e, kind, render.PhasePreHook, render.PhasePostHook) {
		if entry.Phase.IsHook() {
			return "kind", "its CRD is in a hook that runs later",
				"give the CRD an earlier hook or a lower helm.sh/hook-weight"
		}
		return "kind", "its CRD is in a hook, and Helm maps every kind of the manifest before it runs hooks", moveToCRDs
	}
	if versions := servedVersions(e, kind); len(versions) > 0 {
		return "apiVersion", "it is served at another version: " + strings.Join(versions, ", "),
			"use apiVersion " + versions[0]
	}
	return "", "", ""
}

func whyAbsent(e *inquiry, entry *evidence.Entry, kind schema.GroupVersionKind) (field, reason, hint string) {
	for _, file := range e.Output.Sources {
		if !seemsToDefine(string(file.Data), kind) || file.Name == entry.Template {
			continue
		}
		if slices.ContainsFunc(e.Output.Enabled, func(on render.File) bool { return bytes.Equal(on.Data, file.Data) }) {
			return "kind", "its CRD is in " + file.Name + ", which gives none for this deploy",
				"set the value that renders the CRD, and see that it is installed first"
		}
		return "kind", "its CRD is in a disabled subchart (" + file.Name + ")",
			"enable the subchart, or install the CRD first"
	}
	return whyNowhere(e, kind)
}

// servedVersions looks in the kind's own group, and for Kubernetes' own kinds in the groups that they moved to.
func servedVersions(e *inquiry, kind schema.GroupVersionKind) (versions []string) {
	groups := []string{kind.Group}
	if len(e.Cluster.APIs.Versions(kind.GroupKind())) == 0 && !strings.Contains(kind.Group, ".") {
		groups = e.Cluster.APIs.Groups()
	}
	for _, group := range groups {
		for _, entry := range e.Cluster.APIs.Versions(schema.GroupKind{Group: group, Kind: kind.Kind}) {
			versions = append(versions, entry.APIVersion())
		}
	}
	return versions
}

const nowhere = "its CRD is nowhere in the chart or the cluster"

func whyNowhere(e *inquiry, kind schema.GroupVersionKind) (field, reason, hint string) {
	var kinds []string
	for _, entry := range e.Cluster.APIs.Entries(kind.Group) {
		kinds = append(kinds, entry.Kind)
	}
	if closest, found := suggest.Closest(kind.Kind, kinds); found {
		return "kind", "there is no such kind", "did you mean " + closest + "?"
	}
	if scheme.Scheme.IsGroupRegistered(kind.Group) {
		return "kind", fmt.Sprintf("Kubernetes 1.%d has no such API, or it is switched off", e.Cluster.ServerMinor),
			"remove the object, or render it only if .Capabilities.APIVersions.Has \"" + kind.GroupVersion().String() +
				"/" + kind.Kind + "\""
	}
	closest, found := suggest.Closest(kind.Group, e.Cluster.APIs.Groups())
	if found && len(e.Cluster.APIs.Versions(schema.GroupKind{Group: closest, Kind: kind.Kind})) > 0 {
		return "apiVersion", "there is no such group", "did you mean " + closest + "?"
	}
	return "kind", nowhere, "install the CRD first; if the real cluster has it, pass it with --crds"
}
