// Package evidence is all that is known of a deploy, as plain data. It holds no client, so a rule
// sees the cluster as that deploy left it, whatever is done afterwards.
package evidence

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// Evidence is of one operation, with its preludes.
type Evidence struct {
	plan.Release
	// Action is empty for a deploy.
	Action  plan.Action
	Output  Output
	Cluster Cluster
	Journal []*Entry

	// Losses are by the index of a write in the Journal.
	Losses     map[int]Loss
	CRDs       []*ShippedCRD
	Claims     []UnboundClaim
	Needs      Needs
	Values     Values
	Unrendered []Unrendered
	// Listed says that it is one of several releases, which a repository declares whole.
	Listed bool
	// Record is the release record that an upgrade started from, if the target has it.
	Record *unstructured.Unstructured
	// IsReplayed says that this is a release which the plan has made.
	IsReplayed bool
}

// WithoutWaiting returns the evidence less what only Pods and Helm's waiting would meet.
func (e Evidence) WithoutWaiting() *Evidence {
	e.Journal, e.Claims, e.Losses = slices.DeleteFunc(slices.Clone(e.Journal), (*Entry).IsOfWaiting), nil, nil
	e.Needs, e.Values = Needs{}, Values{}
	return &e
}

// MayBeMutated reports whether a webhook has changed a written object or its Pods, or might have if it were asked.
func (e *Evidence) MayBeMutated(write *Entry) bool {
	return slices.ContainsFunc(e.Journal, func(entry *Entry) bool {
		return entry.IsAbout(write) && slices.ContainsFunc(entry.Calls, func(call WebhookCall) bool {
			return call.Mutating && (call.Unasked != nil || len(call.Patched)+len(call.Unchecked) > 0)
		})
	})
}

// Output is what Helm made of the chart, apart from its requests.
type Output struct {
	Upgrade bool
	// Revision is the release's new revision, and StoredRevision the one that it replaces.
	Revision, StoredRevision int
	// StoredVersion is the version of the chart in that one.
	StoredVersion string
	ServerSide    bool
	// Uninstalled says that the release's last revision is.
	Uninstalled bool
	// Error ended the run, as a template's does.
	Error    string
	Manifest string
	Hooks    []render.Hook
	// Former are the objects as the last deploy stated them.
	Former []*render.Object
	// UnknownHooks are the objects that Helm leaves out because their hook is unknown to it.
	UnknownHooks []*render.Object
	// CRDs are the objects in crds/, applied or not.
	CRDs []*render.Object
	// Files are the chart's. Sources are the templates and crds/ files of it and all its
	// subcharts, and Enabled those without the disabled subcharts'.
	Files, Sources, Enabled []render.File
	IsDir                   bool
}

// Cluster is the target, and how the sandbox stood in for it.
type Cluster struct {
	Blank, Snapshot bool
	// Minor and GitVersion are the target's. A blank one has none.
	Minor      int
	GitVersion string
	// ServerMinor judged. An Emulated server knows fields that this version does not.
	ServerMinor int
	Emulated    bool
	// KnowsServiceRange is false if the range of cluster IPs is a default or a guess.
	KnowsServiceRange bool
	APIs              catalog.Catalog
	// AssumedAdmin says that the rights were an administrator's for want of the deployer's.
	AssumedAdmin bool
	Gaps         map[Gap][]string
	PolicyFiles  []PolicyFile
	// Lenders has the other chart that a CRD was taken from, by the CRD's name.
	Lenders map[string]string
}

// Gap is a way in which the sandbox fell short of the target.
type Gap string

const (
	// GapState is cluster state that could not be read, such as its policies.
	GapState Gap = "state"
	// GapExisting is an object of which it is not known whether, or how, it exists.
	GapExisting Gap = "existing"
	// GapLookup is a lookup that could not be answered.
	GapLookup Gap = "lookup"
	// GapSchema is a CRD that was rebuilt from the OpenAPI documents.
	GapSchema Gap = "schema"
	// GapMisspelt is a field in --crds or --objects that its kind lacks, or that is invalid.
	GapMisspelt Gap = "misspelt"
	// GapEmpty is a path of --objects that holds none.
	GapEmpty Gap = "empty"
	// GapPolicy is an object of a policy engine that is not in force, wholly or in part, with the reason.
	GapPolicy Gap = "policy"
	// GapOwnPolicy is a policy that the plan has written, and that was not brought into force.
	GapOwnPolicy Gap = "own policy"
	// GapWebhookName is a name of --webhook that fits no webhook.
	GapWebhookName Gap = "webhook name"
	// GapAccount is a ServiceAccount that deploys, and whose rights are not known.
	GapAccount Gap = "account"
	// GapNamespace is a namespace that a blank cluster was given for a controller's deploy.
	GapNamespace Gap = "namespace"
	// GapRelease is a release whose records could not be read, so that it may or may not exist.
	GapRelease Gap = "release"
	// GapUpgrade is a release that exists, and whose records could not be read.
	GapUpgrade Gap = "upgrade"
)

// Loss is what the chart states of an object, and the cluster does not have after the write.
type Loss struct {
	// Unknown are fields that the server does not know, and of which the write gave no warning.
	Unknown []fieldpath.Path
	// Pruned is what the chart's version of a custom resource has and the stored version lacks.
	Pruned []fieldpath.Path
	// Unmerged is what an update's patch left out, or left otherwise.
	Unmerged []fieldpath.Path
	// Survivors are the other way round: the last deploy stated them, this one does not, and they are still there.
	Survivors []fieldpath.Path
}

// Unrendered is an object that a template gives only where the cluster has an API, which a blank one lacks.
type Unrendered struct {
	Object   finding.Object
	Template string
	// API is empty if it is not known.
	API string
}

// UnboundClaim is a new claim for a class of which the cluster has neither a StorageClass nor a volume.
type UnboundClaim struct {
	Object *render.Object
	// Path leads to the class's name.
	Path  fieldpath.Path
	Class string
}

// ShippedCRD is a CRD in the chart's crds/ or templates.
type ShippedCRD struct {
	Object *render.Object
	// Outcome is that of its write, and empty if nothing tried one.
	Outcome Outcome
	// Existed says that the cluster had one of its name, and Unread that it could not be read.
	Existed, Unread bool
	// After is the cluster's, or nil. Writer is the chart's file that wrote it, if one did.
	After  *crd.Stored
	Writer string
	// Differences are from After to the chart's, for one that was not written.
	Differences []string
	// Breaks and Harmed are set when the deploy changed the CRD.
	Breaks []crd.Break
	Harmed []Harmed
	// Unreplayed says that the existing objects could not be read.
	Unreplayed bool
	Leftovers  []string
}

// IsStale reports whether the chart's crds/ has it in a form that the cluster is left without.
func (c *ShippedCRD) IsStale() bool {
	return c.Object.Phase == render.PhaseCRDs && !c.Unread && c.Outcome != Refused &&
		(c.After == nil || len(c.Differences) > 0)
}

// Harmed is an existing object that a CRD's new schema refuses, or takes a field from.
type Harmed struct {
	Namespace, Name string
	Field           fieldpath.Path
	// Problem is empty when the field is dropped.
	Problem string
}

// LastCRDWrite returns the last of the entries that stored the CRD of this name, or nil.
func LastCRDWrite(entries []*Entry, name string) *Entry {
	for _, entry := range slices.Backward(entries) {
		if entry.Resource == crd.Resource && entry.Did(render.VerbWrite) && entry.Stated.GetName() == name {
			return entry
		}
	}
	return nil
}

// AtStart returns an object that the journal has written or deleted as it was before, or nil.
func (e *Evidence) AtStart(name workload.Target) *unstructured.Unstructured {
	for _, entry := range e.Journal {
		if !entry.IsOfWaiting() && workload.TargetOf(entry.Stated) == name {
			return entry.Before
		}
	}
	return nil
}
