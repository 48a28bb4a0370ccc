// Package gate follows Helm's run in the mirror, and asks the sandbox what the checks will
// need to know. It judges nothing.
package gate

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/webhook"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// Setting is what a deploy was asked to do.
type Setting struct {
	Helm    int
	Options render.Options
	Chart   *render.Chart
	// ChartName is the chart as the user gave it.
	ChartName string
	// Emulated says that the server knows fields that the version that it acts as does not.
	Emulated bool
	// AssumedAdmin says that the rights are an administrator's for want of the deployer's.
	AssumedAdmin bool
}

// Evidence is all that is known of one deploy.
type Evidence struct {
	Setting
	Run    *render.Run
	Mirror *mirror.Mirror
	// Steps are the run's, after those of --apply-crds.
	Steps []*Step
	Pods  []*PodRefusal
	// Unwatchable is what Helm must list in order to wait, and the deployer may not.
	Unwatchable []*Unwatchable
	Claims      []*UnboundClaim
	Calls       []*Call
	CRDs        []*ShippedCRD
}

// Step is one of Helm's steps, with what the server made of it.
type Step struct {
	*render.Step
	// Before is the object as the step found it, or nil.
	Before *unstructured.Unstructured
	// Faults are the reasons for a refusal, also one that was worked around to go on.
	Faults  []refusal.Fault
	Refusal error
	// Dropped are the fields that the server does not know and leaves out. TooNew are those that
	// the sandbox knows and the target does not.
	Dropped, TooNew []fieldpath.Path
	// Remarks are the server's other warnings.
	Remarks []string
	// Lost is what the chart states and an update left out or left otherwise.
	Lost []fieldpath.Path
	// Pruned is what the chart's version of a custom resource has and the stored version lacks.
	Pruned []fieldpath.Path
	// CRD is the one that judged a custom resource; CRDTemplate is the chart's file that wrote it.
	CRD         *mirror.CRD
	CRDTemplate string
	// Menders are the mutating webhooks that would have seen the object first.
	Menders []string
	// Instances counts the objects of a deleted CRD; it is -1 if they cannot be listed.
	Instances int
	// AfterPods says that Helm had by then waited for Pods, which may have changed the cluster.
	AfterPods bool

	retries int
}

// Succeeded is true of a write or deletion that took effect.
func (s *Step) Succeeded() bool {
	return s.Err == nil && !s.Kept && (s.Verb == render.VerbDelete || s.Stored != nil)
}

// HasFault reports whether the step was refused for that kind of reason.
func (s *Step) HasFault(kind refusal.Kind) bool {
	return slices.ContainsFunc(s.Faults, func(fault refusal.Fault) bool { return fault.Kind == kind })
}

// PodRefusal is a Pod or claim that a workload's controller could not create.
type PodRefusal struct {
	Step     *Step
	Workload *workload.Workload
	*mirror.Refused
	Faults []refusal.Fault
	// Awaited says that Helm waits for this workload.
	Awaited bool
	Menders []string
}

// UnboundClaim is a new claim for a class of which the cluster has neither a StorageClass nor a volume.
type UnboundClaim struct {
	Step *Step
	// Path leads to the class's name.
	Path  fieldpath.Path
	Class string
}

// Unwatchable is a resource that Helm lists while it waits for a step's object.
type Unwatchable struct {
	Step     *Step
	Resource schema.GroupResource
}

// Call is an admission webhook that would have been called.
type Call struct {
	Hook *webhook.Hook
	// Configuration is the step that wrote the webhook, if this deploy did.
	Configuration *Step
	// Steps are those that it would have seen; for a workload that may be its Pods.
	Steps []*Step
	// Doomed is the first of them for which the call must fail, and Doom says why.
	Doomed *Step
	Doom   Doom
}

// Doom is a reason why a webhook cannot answer.
type Doom int

// The reasons.
const (
	NoService Doom = iota + 1
	PodsNotUp
)

// ShippedCRD is a CRD in the chart's crds/ or templates.
type ShippedCRD struct {
	Object *render.Object
	// Step is nil if nothing tried to write it.
	Step *Step
	// Before and After are the cluster's, or nil; Writer is the file that wrote After.
	Before, After *mirror.CRD
	Writer        string
	// Unknown says that the cluster's could not be read.
	Unknown bool
	// Differences are from After to the chart's, for one that was not written.
	Differences []string
	// Old and New are set when the deploy changed the CRD.
	Old, New *apiextensionsv1.CustomResourceDefinition
	Harmed   []Harmed
	// Unreplayed says that the existing objects could not be read.
	Unreplayed bool
	Leftovers  []string
}

// IsStale reports whether the chart's crds/ has it in a form that the cluster is left without.
func (c *ShippedCRD) IsStale() bool {
	failed := c.Step != nil && c.Step.Err != nil
	return c.Object.Phase == render.PhaseCRDs && !c.Unknown && !failed && (c.After == nil || len(c.Differences) > 0)
}

// Harmed is an existing object that a CRD's new schema refuses, or takes a field from.
type Harmed struct {
	Namespace, Name string
	Field           fieldpath.Path
	// Problem is empty when the field is dropped.
	Problem string
}
