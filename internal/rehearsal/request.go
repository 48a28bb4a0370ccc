// Package rehearsal ties the steps together: target, sandbox, Helm and checks.
package rehearsal

import (
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// Request is one rehearsal. It can be sent to another process as JSON.
type Request struct {
	Chart   Chart
	Cluster Cluster
	// Helm is the major version: 3 or 4.
	Helm int
	// Options.Release defaults to the chart's name, and Options.Namespace to the target's.
	Options render.Options
	// From is deployed first, so that Chart is rehearsed as its upgrade.
	From *Chart
	// FromMayFail rehearses an install instead, with a note, if From does not deploy.
	FromMayFail bool
	// NotChecked becomes a note: it says what the caller has left out of this rehearsal.
	NotChecked string
	// ApplyCRDs applies crds/ by server-side apply before Helm runs.
	ApplyCRDs bool
	// NoLookup makes every lookup find nothing.
	NoLookup bool
	// LocateNotes gives notes their lines too, which costs more renders.
	LocateNotes  bool
	ShowManifest bool
	Diff         bool
	// FixDir receives repairs for the stored release and the cluster's CRDs.
	FixDir string
	Limits Limits
}

// Chart is a chart with its values.
type Chart struct {
	Source render.Source
	Values render.Values
	// Shown names the chart in findings, when Source.Ref is a temporary copy of it.
	Shown string
}

// Cluster is the target, and what is assumed of it.
type Cluster struct {
	Target plan.Target
	// Minor is the version to judge with; 0 means the target's, or the embedded one.
	Minor int
	// GitVersion is --kube-version when it has a patch level, such as "v1.34.2-eks-1".
	GitVersion   string
	Exact        bool
	ServerBinary string
	ServerMirror string
	PodSecurity  string
	NodePorts    string
	// Rights is "mine", "admin", or "" for mine if the user can write the release record.
	Rights      string
	CRDs        []string
	Objects     []string
	APIVersions []string
}

// Limits bound what a chart may ask for. Zero means no limit.
type Limits struct {
	// ChartBytes bounds the chart's files, unpacked.
	ChartBytes    int64
	RenderedBytes int64
	Objects       int
	// Nesting bounds the depth of values and of rendered objects.
	Nesting int
}

// PreflightRequest asks which releases a move to Cluster.Minor would strand.
type PreflightRequest struct {
	Cluster Cluster
	// Namespace defaults to the target's.
	Namespace     string
	AllNamespaces bool
}

// StageRequest asks for a sandbox that holds the target's state, for other programs to use.
type StageRequest struct {
	Cluster Cluster
	// Chart gives the sandbox its crds/. It may be nil.
	Chart *Chart
	// Release is copied with its live objects. It defaults to the chart's name.
	Release   string
	Namespace string
}
