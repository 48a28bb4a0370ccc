package evidence

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// Entry is one request and its answer. It is never changed once it is in the journal; a second try
// is another entry.
type Entry struct {
	// Object is what the deployer was given. For an entry of waiting it is the workload.
	*render.Object
	Verb    render.Verb
	Outcome Outcome
	// Sent is the request's body. Before and Stored are the object before and after, or nil.
	Sent, Before, Stored *unstructured.Unstructured
	// Refusal is the server's or Helm's own text, and Faults the reasons in it.
	Refusal string
	Faults  []refusal.Fault
	// Unknown are the fields that the server does not know and leaves out. TooNew are those that
	// the sandbox knows and the target does not.
	Unknown, TooNew []fieldpath.Path
	// Warnings are the server's others.
	Warnings []string
	// CRD is the one that judged a custom resource.
	CRD   *crd.Stored
	Calls []WebhookCall
	// Instances counts the objects of a deleted CRD; it is -1 if they cannot be listed.
	Instances int
	// Foreign names those of them that are not the release's own.
	Foreign []string
	// Waits counts how often the deployer had by then waited for Pods, which may change the cluster.
	Waits int
	// Workload is set for VerbSubmit, and for a VerbAwait that is refused.
	Workload *workload.Workload
}

// The verbs beside Helm's own.
const (
	// VerbSubmit is a controller's creation of a Pod, of a claim, or of what stands between, such as a ReplicaSet.
	VerbSubmit render.Verb = "submit"
	// VerbWatch is Helm's reading of a resource in order to wait. It is recorded only when denied.
	VerbWatch render.Verb = "watch"
	// VerbAwait is Helm's wait for a claim, or for a workload's new Pod. It is Refused as well where nothing
	// is going to create that Pod.
	VerbAwait render.Verb = "await"
)

// Outcome is what came of a request.
type Outcome string

const (
	// Done took effect.
	Done Outcome = "done"
	// Kept left the cluster as it was: a CRD exists, or an object asks not to be deleted.
	Kept Outcome = "kept"
	// Refused makes the real deploy fail.
	Refused Outcome = "refused"
	// Tolerated was refused, and the real deploy goes on: Helm only logs it, or waits for no such Pod.
	Tolerated Outcome = "tolerated"
	// Raced is a deletion that was not made, only because the owner in Refusal happened to take the object first.
	Raced Outcome = "raced"
	// Postponed is a Pod that was refused, and that its controller tries again later.
	Postponed Outcome = "postponed"
	// Unserved was not judged, as only the target serves the kind.
	Unserved Outcome = "unserved"
	// Unconverted was not judged, as that takes a conversion webhook.
	Unconverted Outcome = "unconverted"
	// Unprovisioned was not judged, as that takes a StorageClass which a blank cluster lacks.
	Unprovisioned Outcome = "unprovisioned"
)

// IsOfWaiting tells what only controllers and Helm's waiting meet from the deployer's own requests.
func (e *Entry) IsOfWaiting() bool {
	return e.Verb == VerbSubmit || e.Verb == VerbWatch || e.Verb == VerbAwait
}

// Did reports whether the entry has this verb, and took effect.
func (e *Entry) Did(verb render.Verb) bool {
	return e.Verb == verb && e.Outcome == Done
}

// HasFault reports whether the request was refused for that kind of reason.
func (e *Entry) HasFault(kind refusal.Kind) bool {
	return slices.ContainsFunc(e.Faults, func(fault refusal.Fault) bool { return fault.Kind == kind })
}

// IsStranding reports whether it is a kind in the stored release that is no longer served.
func (e *Entry) IsStranding() bool {
	return e.Phase == render.PhaseStored && e.HasFault(refusal.UnknownKind)
}

// IsAbout reports whether two entries have one object, in one phase.
func (e *Entry) IsAbout(other *Entry) bool {
	return e.Phase == other.Phase && e.ID() == other.ID()
}

// ID names the entry's object.
func (e *Entry) ID() finding.Object {
	return Identify(e.Stated)
}

// Identify names an object for a report.
func Identify(object *unstructured.Unstructured) finding.Object {
	return finding.Object{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: object.GetName(),
	}
}
