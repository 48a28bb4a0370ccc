package judge_test

import (
	"fmt"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

var (
	widget     = write("Widget a").judgedBy(widgets)
	badWidget  = widget.refused(refusal.Invalid, "spec.ratio", "must be a number, not a string")
	noWidget   = unmapped("Widget a")
	crdSource  = []render.File{{Name: "sub/crds/w.yaml", Data: []byte(widgets)}}
	sizeIsGone = []crd.Break{{Field: "spec.size", Text: "spec.size is removed"}}
	nameTaken  = ships(func(c *evidence.ShippedCRD) { c.Outcome, c.After.Conflict = evidence.Done, "gadgets" })
)

const (
	unknownWidget = "error unknown-kind Widget demo/a kind"
	staleWidgets  = " stale-crd" + ofWidgets + " metadata.name"
	unestablished = " crd-not-established" + ofWidgets + " spec.conversion.webhook.clientConfig.caBundle"
	injected      = "cert-manager.io/inject-ca-from: demo/serving"
)

// converting writes a CRD that has a conversion webhook.
func converting(bundle, annotations string) request {
	return write(fmt.Sprintf(`CustomResourceDefinition widgets.example.com {metadata: {annotations: {%s}}, spec: {
		group: example.com, names: {kind: Widget}, conversion: {webhook: {clientConfig: {caBundle: %q}}}}}`,
		annotations, bundle))
}

// crdCases are for the rules on kinds, and on the CRDs that define them.
var crdCases = []ruleCase{
	when("a CRD that is nowhere", noWidget).finds(unknownWidget, "nowhere in the chart or the cluster"),
	when("a CRD that an upgrade leaves out", upgrade, absentCRD, noWidget).
		finds(unknownWidget, "an upgrade does not apply crds/", "-f charts/shop/crds/widgets.yaml"),
	when("a CRD in templates", noWidget, write(widgets)).finds(unknownWidget, "its CRD is in templates/"),
	when("a CRD in a hook of Helm 2", noWidget, unknownHook(widgets, "crd-install")).
		finds(unknownWidget, `a "crd-install" hook`),
	when("a CRD in a disabled subchart", noWidget, set(func(e *evidence.Evidence) { e.Output.Sources = crdSource })).
		finds(unknownWidget, "disabled subchart (sub/crds/w.yaml)"),
	when("a kind that has moved", unmapped("Deployment a {apiVersion: extensions/v1beta1}")).
		finds("error unknown-kind Deployment demo/a apiVersion", "use apiVersion apps/v1"),
	when("a misspelt kind in a list", unmapped(
		"List  {items: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Servce}]}")).
		finds("error unknown-kind Servce kind", "did you mean Service?"),
	when("a kind that is only assumed", noWidget,
		set(func(e *evidence.Evidence) { e.Cluster.APIs.Assumed = []string{"example.com/v1"} })).
		finds("note not-checked Widget demo/a", "--api-versions"),
	when("a hook's kind that a Job may install", crdJob, noWidget.in(postHook).afterWait()).
		finds("note not-checked Widget demo/a", "Job demo/setup runs first"),
	when("a manifest's kind that a Job installs too late", noWidget, crdJob).finds(unknownWidget, "nowhere"),
	when("a kind of the chart's own API", wait, write("APIService v1.example.com"), noWidget.in(postHook)).
		finds("note not-checked Widget demo/a", "own aggregated API"),

	when("the cluster's schema refuses", badWidget).
		finds("error invalid-object Widget demo/a spec.ratio", "must be a number", "v1, from the cluster"),
	when("the chart's schema refuses", write(widgets),
		widget.refused(refusal.Invalid, "spec.size", "must be a number, not a string")).
		finds("error invalid-object Widget demo/a spec.size", "must be an integer", "v1, from shop/templates/all.yaml"),
	when("a stale schema refuses", newerCRD, badWidget).
		finds("error invalid-object Widget demo/a spec.ratio", "crds/ has another form").
		finds("warning"+staleWidgets, "adds size", "Helm skips a CRD that exists"),
	when("a stale schema that a Job may update refuses", newerCRD, crdJob, badWidget.afterWait()).
		finds("note invalid-object Widget demo/a spec.ratio", "may update the CRD").
		finds("note"+staleWidgets, "Job demo/setup may write CRDs"),
	when("a stored version is dropped", write(widgets).refused(refusal.Invalid, "status", "storedVersions")).
		finds("error invalid-object"+ofWidgets+" status", `{"storedVersions":["v1"]}`),
	when("the stored version lacks a field", widget, loses(evidence.Loss{Pruned: paths("spec.colour")})).
		finds("warning unknown-field Widget demo/a spec.colour", "objects are stored at v1"),

	when("a CRD that is up to date", upgrade, ships(func(*evidence.ShippedCRD) {})),
	when("a CRD that is skipped", absentCRD).finds("warning"+staleWidgets, "the cluster lacks it", "--skip-crds"),
	when("a stale CRD of a chart from a repository", newerCRD, set(func(e *evidence.Evidence) {
		e.Output.IsDir = false
		e.Chart.Source = render.Source{Ref: "shop", Repo: "https://charts.example.com", Version: ">=1.2"}
	})).finds("warning"+staleWidgets, "helm show crds shop --repo https://charts.example.com --version '>=1.2' | "),
	when("a CRD that cannot be read", ships(func(c *evidence.ShippedCRD) { c.After, c.Unread = nil, true })),
	when("a CRD that is shipped twice",
		ships(func(c *evidence.ShippedCRD) { c.Writer, c.Differences = "b.yaml", []string{"adds size"} })).
		finds("note stale-crd"+ofWidgets, "b.yaml has it in another form"),

	when("a name that is taken", nameTaken).
		finds("warning crd-name-conflict"+ofWidgets+" spec.names", "gadgets already has"),
	when("a name that is taken, as Helm 4 waits", helm4, nameTaken).
		finds("error crd-name-conflict"+ofWidgets+" spec.names", "never served"),
	when("a conflict that the deploy has no part in", ships(func(c *evidence.ShippedCRD) { c.After.Conflict = "a" })),

	when("a placeholder for a certificate", converting("Cg==", "")).finds("warning"+unestablished, "not served"),
	when("a placeholder in crds/", converting("Cg==", "").in(render.PhaseCRDs)).finds("error"+unestablished, "waits"),
	when("a placeholder under --wait", wait, converting("Cg==", "")).finds("error"+unestablished, "waits"),
	when("a placeholder whose kind is written", converting("Cg==", ""), write("Widget a").in(postHook)).
		finds("error"+unestablished, "Widget demo/a needs it"),
	when("a placeholder that an injector mends", wait, converting("Cg==", injected), write("Certificate serving")).
		finds("note"+unestablished, "a CA injector"),
	when("a placeholder whose certificate comes too late", converting("Cg==", injected).in(render.PhaseCRDs),
		write("Certificate serving")).finds("error"+unestablished, "waits"),
	when("a placeholder that a Job may mend", wait, crdJob, converting("Cg==", "")).
		finds("note"+unestablished, "Job demo/setup"),
	when("a placeholder before 1.31", wait, converting("Cg==", ""),
		set(func(e *evidence.Evidence) { e.Cluster.Minor, e.Cluster.ServerMinor = 30, 30 })),
	when("a placeholder in a CRD that is served", wait, converting("Cg==", "").over(
		`CustomResourceDefinition widgets.example.com {status: {conditions: [{type: Established, status: "True"}]}}`)),
	when("no certificate yet", wait, converting("", "")),

	when("leftovers", ships(func(c *evidence.ShippedCRD) { c.Leftovers = []string{"it keeps a", "b"} })).
		finds("warning crd-leftovers"+ofWidgets, "after this deploy, it keeps a, and b"),
	when("leftovers of a refused CRD",
		ships(func(c *evidence.ShippedCRD) { c.Outcome, c.Leftovers = evidence.Refused, []string{"it keeps a"} })),
	made("leftovers without a chart", rules.Leftovers(object(widgets).Stated, []string{"it keeps a"})).
		finds("warning crd-leftovers"+ofWidgets, "in the cluster, it keeps a", "patch crd widgets.example.com"),

	when("a break that harms nothing", ships(func(c *evidence.ShippedCRD) { c.Breaks = sizeIsGone })).
		finds("note crd-breaking-change"+ofWidgets+" spec.versions", "spec.size is removed"),
	when("a break that harms objects", ships(func(c *evidence.ShippedCRD) {
		c.Breaks, c.Harmed = sizeIsGone, []evidence.Harmed{
			{Namespace: "demo", Name: "a", Field: path("spec.size")},
			{Name: "b", Field: path("spec.parts[0]"), Problem: "too long"},
			{Name: "c", Field: path("spec.parts[1]"), Problem: "much too long"},
		}
	})).
		finds("warning crd-harms-objects"+ofWidgets+" spec.versions", "Widget object (demo/a) would lose spec.size").
		finds("warning crd-harms-objects"+ofWidgets+" spec.versions", "(b, c) would be invalid: too long"),
}
