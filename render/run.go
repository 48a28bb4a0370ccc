package render

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Run is the record of one Helm command. The real Helm command fails if Err or any step's Err is set.
type Run struct {
	Upgrade bool
	// Revision is the release's new revision, and StoredRevision the one that it replaces.
	Revision, StoredRevision int
	// StoredVersion is the version of the chart in that revision.
	StoredVersion string
	// StoredValues are those that it was given.
	StoredValues map[string]any
	// Uninstalled says that the release's last revision was, before this run.
	Uninstalled bool
	// ServerSide says that Helm used server-side apply.
	ServerSide bool
	// Steps are in Helm's order.
	Steps []*Step
	// Err is a failure that ended the run, such as a template's.
	Err error
	// Manifest and Hooks are what Helm rendered; the Hooks are those of every event.
	Manifest string
	Hooks    []Hook
	// Dropped are the objects that Helm leaves out because their hook is unknown to it.
	Dropped []*Object
	// CRDs are the objects in crds/ of the chart and its enabled subcharts, applied or not.
	CRDs []*Object
	// Sources are the templates and crds/ files of the chart and its enabled subcharts.
	Sources []File
	// Values returns .Values as the root chart's templates saw it.
	Values func() map[string]any
	// Render runs Helm's engine again, on the sources that rewrite returns; nil leaves one out.
	Render func(ctx context.Context, rewrite func(name string, source []byte) []byte) (map[string]string, error)
	// RenderWith runs it again on all sources, with these values over those that it was given. Null takes one away.
	RenderWith func(ctx context.Context, values map[string]any) (map[string]string, error)
	// RenderAltered runs it again in any of these ways. It is as safe for concurrent use as the Lookup is.
	RenderAltered func(ctx context.Context, how Alteration) (map[string]string, error)
}

type rewriter = func(name string, source []byte) []byte

// Alteration is how a render differs from the run's own.
type Alteration struct {
	// Rewrite is as for Render, and Values as for RenderWith. Both may be nil.
	Rewrite func(name string, source []byte) []byte
	Values  map[string]any
	// APIs are added to those of the cluster. Generous makes it claim each custom API that a template asks for.
	APIs     []string
	Generous bool
	// ChecksSchema validates the values first, unless the options say not to.
	ChecksSchema bool
}

func (a Alteration) rewrite() rewriter {
	if a.Rewrite == nil {
		return unchanged
	}
	return a.Rewrite
}

// offer gives the run its ways to render again.
func (r *Run) offer(render func(context.Context, Alteration) (map[string]string, error)) {
	r.RenderAltered = render
	r.Render = func(ctx context.Context, rewrite rewriter) (map[string]string, error) {
		return render(ctx, Alteration{Rewrite: rewrite})
	}
	r.RenderWith = func(ctx context.Context, values map[string]any) (map[string]string, error) {
		return render(ctx, Alteration{Values: values})
	}
}

// Hook is a rendered hook.
type Hook struct {
	Template, Text string
	Events         []string
}

// Phase is the part of a deploy that an object belongs to.
type Phase string

// The phases.
const (
	PhaseCRDs      Phase = "crds"
	PhaseNamespace Phase = "namespace"
	PhaseRecord    Phase = "record"
	PhasePreHook   Phase = "pre-hook"
	PhaseManifest  Phase = "manifest"
	PhasePostHook  Phase = "post-hook"
	// PhaseStored is the manifest of the release that is being upgraded, rolled back or uninstalled.
	PhaseStored Phase = "stored"
)

// IsHook reports whether the phase is one of the two of hooks.
func (p Phase) IsHook() bool {
	return p == PhasePreHook || p == PhasePostHook
}

// Object is an object that Helm was given.
type Object struct {
	Phase Phase
	// Template is Helm's name for the file, such as "demo/templates/web.yaml", when it is known.
	Template string
	// Text is the YAML document.
	Text string
	// Item is the object's index if the document is a list, and otherwise -1.
	Item int
	// Stated is the document's content, in the namespace that Helm gives it. It is empty if the
	// document does not parse, and must not be changed.
	Stated *unstructured.Unstructured
	// Resource is zero if the cluster does not serve the kind.
	Resource schema.GroupVersionResource
}

// Verb is what Helm does with an object.
type Verb string

// The verbs.
const (
	// VerbBuild and VerbAdopt are recorded only when they fail. The first parses a document and
	// maps its kind; the second checks that an existing object may be taken into the release.
	VerbBuild Verb = "build"
	VerbAdopt Verb = "adopt"
	// VerbWrite creates or updates.
	VerbWrite  Verb = "write"
	VerbDelete Verb = "delete"
)

// Step is one thing that Helm did with one object, and the answer.
type Step struct {
	*Object
	Verb Verb
	// Sent is Stated with Helm's ownership marks.
	Sent *unstructured.Unstructured
	// Stored is the object as the server returned it, after a write that succeeded.
	Stored   *unstructured.Unstructured
	Warnings []string
	Err      error
	// Ignored is a refusal that Helm only logs: Helm 3's of a deletion, or that of an install's last
	// write to its record.
	Ignored error
	// Kept says that Helm left the cluster as it was: it skips a CRD that exists, and does not
	// delete an object that asks to be kept.
	Kept bool
	// Skipped makes the step count as done without a request.
	Skipped bool
	// Alone keeps the step from overlapping others of its kind, as Helm's otherwise do.
	Alone bool
}

func unchanged(_ string, source []byte) []byte { return source }
