package plan

import (
	"cmp"
	"strconv"
	"strings"

	globs "github.com/gobwas/glob"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan/origin"
	"github.com/chartcheck/chartcheck/render"
)

// Control is what a controller in the cluster adds to a deploy.
type Control struct {
	// Account is the ServiceAccount that it acts as. With no name it is an administrator.
	Account finding.Object
	// Upgrade takes the place of the release's own settings where the cluster has the release.
	Upgrade *Upgrade
	// Tests says that it runs the release's test hooks.
	Tests bool
	// Declared is the object that asks for this deploy, if the Sync at the index Parent applies one.
	Declared *finding.Object
	Parent   int
}

// Upgrade is how a controller upgrades a release. It forces conflicts, or else it may replace objects.
type Upgrade struct {
	Options render.Options
	// CRDs is as for a Release, but that a server-side upgrade has no way only to create.
	CRDs Method
}

// Of returns the release as it is upgraded, given how it was last written.
func (u Upgrade) Of(release Release, wasServerSide bool) Release {
	options := u.Options
	isServerSide := release.Helm == 4 && (options.ServerSide == "true" || options.ServerSide == "auto" && wasServerSide)
	options.ServerSide, options.ForceConflicts = strconv.FormatBool(isServerSide), isServerSide
	options.Force = options.Force && !isServerSide
	if release.Options, release.CRDs = options, u.CRDs; isServerSide && u.CRDs != "" {
		release.CRDs = ServerSideApply
	}
	return release
}

// Sync is the applying of objects without Helm, by a controller that keeps track of them.
type Sync struct {
	// Owner is the name under which it does.
	Owner   finding.Object
	Charts  []SyncChart
	Objects []Manifest
	// Patches are the other places where a field of the Objects may be set.
	Patches origin.Origin
	// Namespace is given to the objects that need one and have none. It may be empty.
	Namespace string
	// OwnAPIs are the controller's, which are taken to exist. A kind is written as group/version/Kind.
	OwnAPIs []string
	// Prune deletes what the Baseline had and this has not.
	Prune bool
	// Ignored are the fields that stay as the cluster has them.
	Ignored []IgnoredFields
	// One of these says in which order and manner it writes.
	Stages *Stages
	Waves  *Waves
}

// SyncChart is a chart that is only rendered.
type SyncChart struct {
	Release Release
	Entry   Entry
	// SkipTests leaves out its test hooks.
	SkipTests bool
	// Capabilities replace the cluster's, where they are set.
	Capabilities render.Capabilities
}

// Manifest is an object as YAML or JSON.
type Manifest struct {
	Text   string
	Origin origin.Origin
}

// IgnoredFields has regular expressions for whole names, of which an empty one matches all.
type IgnoredFields struct {
	Group, Kind, Namespace, Name string
	// Pointers are JSON pointers.
	Pointers []string
}

// Stages is the manner of Flux's kustomize-controller.
type Stages struct {
	// Force makes an object anew where a change to it is refused.
	Force bool
	// HealthChecks are waited for, if not everything is.
	HealthChecks []finding.Object
}

// Waves is the manner of Argo CD.
type Waves struct {
	// Options are the Application's syncOptions.
	Options []string
	// NamespaceMarks are for the namespace that CreateNamespace makes.
	NamespaceMarks Marks
	AllowEmpty     bool
	// TracksByLabel is how versions before 3.0 know their objects.
	TracksByLabel bool
	// Project is nil if it allows everything.
	Project *Project
}

// Project limits what an Application may write. Its texts are globs.
type Project struct {
	Name string
	// Namespaces are those of the destinations on this cluster. A leading ! denies.
	Namespaces []string
	// An empty NamespacedAllowed allows all, and an empty ClusterAllowed nothing.
	ClusterAllowed, ClusterDenied, NamespacedAllowed, NamespacedDenied []KindPattern
}

// KindPattern matches objects. An empty Name matches all.
type KindPattern struct {
	Group, Kind, Name string
}

// Marks are labels and annotations.
type Marks struct {
	Labels, Annotations map[string]string
}

// Patches is a kustomization without resources, as JSON.
type Patches string

// Terms are the deployer's words for the advice of a finding. Where one is empty, Helm's hold.
type Terms struct {
	Deployer string
	// Each of these says how to have the deployer do that.
	CreateNamespace, ApplyCRDs, ApplyServerSide, Recreate, Keep, TakeOwnership, Follow string
	KeepGenerated, MakeEarlier                                                         string
}

// Name is the deployer's.
func (t Terms) Name() string {
	return cmp.Or(t.Deployer, "Helm")
}

// Permits reports whether a text matches one of the globs, and none of those that a leading ! makes a denial.
// A * stands for any text, and a denial permits all else.
func Permits(patterns []string, text string) (permitted bool) {
	for _, pattern := range patterns {
		glob, isDenial := strings.CutPrefix(pattern, "!")
		compiled, err := globs.Compile(glob)
		matches := err == nil && compiled.Match(text)
		if isDenial && matches {
			return false
		}
		permitted = permitted || matches || isDenial
	}
	return permitted
}
