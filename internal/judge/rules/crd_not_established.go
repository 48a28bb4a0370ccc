package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// bundleCheckMinor is the first that does not establish a CRD with an invalid caBundle.
const bundleCheckMinor = 31

func crdNotEstablished() rule {
	return rule{
		name:    "crd-not-established",
		summary: "A new CRD is stored but not served, as its conversion webhook's caBundle holds no certificate.",
		meaning: `From 1.31 on, Kubernetes does not establish such a CRD, so the placeholder Cg== no longer works. It is
an error if the deploy waits for the CRD, as Helm does for those of crds/, or goes on to write its kind. It is a note if
a CA injector or one of the chart's workloads may mend the caBundle in time.`,
		fix: `Leave the caBundle out until there is a certificate for it.`,

		eachEntry: checkConversionBundle,
	}
}

func checkConversionBundle(e *inquiry, entry *evidence.Entry) []Draft {
	if entry.Resource != crd.Resource || entry.Verb != render.VerbWrite || entry.Outcome != evidence.Done ||
		entry.Stored == nil || e.Cluster.ServerMinor < bundleCheckMinor ||
		!crd.HasInvalidBundle(entry.Stored) || crd.IsEstablished(entry.Before) {
		return nil
	}
	at := fieldpath.Keys("spec", "conversion", "webhook", "clientConfig", "caBundle")
	const notServed = "it is not served while its caBundle holds no certificate"
	if mender := e.mayMendBundle(entry); mender != "" {
		return []Draft{about(finding.Note, entry.Object, at, "%s; %s may give it one", notServed, mender)}
	}
	isOfItsKind := func(other *evidence.Entry) bool {
		return other.Verb == render.VerbWrite && defines(entry.Object, other.Stated.GroupVersionKind())
	}
	draft := about(finding.Warning, entry.Object, at, notServed)
	if entry.Phase == render.PhaseCRDs || entry.Phase == render.PhaseManifest && e.Options.Wait {
		draft = about(finding.Error, entry.Object, at, "%s, and the deploy waits for it", notServed)
	} else if user := slices.IndexFunc(e.own, isOfItsKind); user >= 0 {
		draft = about(finding.Error, entry.Object, at, "%s, and %s needs it", notServed, e.own[user].ID())
	}
	return []Draft{draft.hint("leave the caBundle out until there is a certificate for it")}
}

// mayMendBundle names what could write a CRD's caBundle in time. Nothing of the chart's runs before crds/ is served.
func (e *inquiry) mayMendBundle(entry *evidence.Entry) string {
	comesFirst := entry.Phase == render.PhaseCRDs
	ownSources := slices.Concat(e.written("Certificate"), e.written("Secret"))
	for key, source := range entry.Stored.GetAnnotations() {
		isSource := func(object *unstructured.Unstructured) bool {
			return object.GetNamespace()+"/"+object.GetName() == source
		}
		// This fits the annotations of cert-manager and of OpenShift.
		asksInjector := strings.Contains(key, "/inject-") && strings.Contains(key, "-ca")
		if asksInjector && (!comesFirst || !slices.ContainsFunc(ownSources, isSource)) {
			return "a CA injector"
		}
	}
	if e.crdWorkload != nil && !comesFirst {
		return e.crdWorkload.ID().String()
	}
	return ""
}
