// Package plan says what to rehearse: operations, in order, on one cluster. A plan is plain data
// that can be sent to another process, and nothing changes one once it is built.
package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chartcheck/chartcheck/internal/plan/origin"
	"github.com/chartcheck/chartcheck/render"
)

// Plan is played on one sandbox, which is reset only before it. Its last operation is a Checked one.
type Plan struct {
	Cluster Cluster
	// TargetName is the user's name for the cluster, if they have one.
	TargetName string
	Ops        []Op
	// Afterwards are Rollback and Uninstall. Each is tried by itself on what the Checked deploys leave.
	Afterwards []Action
	Policy     Policy
	Limits     Limits
	Extras     Extras
	Siblings   Siblings
	Explore    Explore
}

// Siblings are the other charts of a repository, which may lend a blank cluster the CRDs that it lacks.
type Siblings struct {
	// Folders are searched for them. Own is that of the chart which is checked.
	Folders []string
	Own     string
	// Source reaches their dependencies, which are built in the folder Scratch.
	Source  render.Source
	Scratch string
}

// Op is one thing that is done to the cluster.
type Op struct {
	Action Action
	Role   Role
	// Release is what a Deploy installs or upgrades, and what an Apply is made for.
	Release Release
	// An Apply writes Objects by Method, or if ChartCRDs is set the CRDs in the chart's crds/.
	Method    Method
	Objects   []*render.Object
	ChartCRDs bool
	// Revision is the one that a Rollback returns to.
	Revision int
	// NotChecked becomes a note: it says what the plan's maker has left out.
	NotChecked string
	// Unplayable is the reason why the operation cannot be made, such as a chart that cannot be had.
	Unplayable string
	// Unchanged says that the Baseline is the same, so the release is judged only if a change reaches it.
	Unchanged bool
	// Ignore adds to the plan's policy.
	Ignore []Ignore
	// Entry is set for a release of a list.
	Entry *Entry
	// Sync takes the place of Helm in a Deploy or an Uninstall.
	Sync *Sync
	// Control is set where a controller deploys, and tries again what fails.
	Control *Control
	// Needs are the indexes of earlier operations that must succeed first.
	Needs []int
	Reading
}

// Entry is a release's place in a list. A line is 0 where there is none.
type Entry struct {
	File                        string
	Line, VersionLine, ArgsLine int
	// VersionFile has the VersionLine, if File does not.
	VersionFile string
	// Kind is that of the object which declares the release, if one does.
	Kind string
	// Values is where those are written that Helm gets by flags, or in files that only the plan has.
	Values origin.Origin
	// Foreign says that the chart is not the user's to edit.
	Foreign bool
	// Base names the commit, if this is the list as it was then.
	Base string
}

// Action is the tool that an operation stands for.
type Action string

const (
	// Deploy is "helm upgrade --install".
	Deploy Action = "deploy"
	// Apply is an administrator's kubectl.
	Apply Action = "apply"
	// Rollback, Uninstall and Test are Helm's commands of those names. They need no chart.
	Rollback  Action = "rollback"
	Uninstall Action = "uninstall"
	Test      Action = "test"
)

// Role says what becomes of an operation's faults.
type Role string

const (
	// Checked gives a result.
	Checked Role = "checked"
	// Prelude is judged together with the Checked operation that it leads up to.
	Prelude Role = "prelude"
	// Setup makes the state to start from. If it fails there is no verdict.
	Setup Role = "setup"
	// OptionalSetup is left out, with a note, if it fails.
	OptionalSetup Role = "optional setup"
	// Baseline stands in for a release that the target does not show. Its faults are nobody's.
	Baseline Role = "baseline"
)

// Method is a way to write an object.
type Method string

// The methods.
const (
	Create          Method = "create"
	Replace         Method = "replace"
	ServerSideApply Method = "apply"
	MergePatch      Method = "merge"
	ClientSideApply Method = "client-side apply"
)

// Release is a chart, and how Helm is to deploy it.
type Release struct {
	Chart Chart
	// Helm is the major version: 3 or 4.
	Helm    int
	Options render.Options
	// NoLookup makes every lookup find nothing.
	NoLookup bool
	// CRDs is how the chart's crds/ is written ahead of Helm, if it is. Create keeps those that exist.
	CRDs Method
	// Marks are put on each object of the release.
	Marks Marks
	// Patches are applied to what Helm renders, one after the other.
	Patches []Patches
	Terms   Terms
}

// Chart is a chart with its values.
type Chart struct {
	Source render.Source
	Values render.Values
	// Shown names the chart in findings, when Source.Ref is a temporary copy of it.
	Shown string
	// Origin says how Shown is found, when Source.Ref is a download of it.
	Origin *render.Source
}

// Name is the chart as the user knows it.
func (c Chart) Name() string {
	return cmp.Or(c.Shown, c.Source.Ref)
}

// Limits bound what a chart may ask for. Zero means no limit.
type Limits struct {
	// ChartBytes bounds the chart's files, unpacked.
	ChartBytes    int64
	RenderedBytes int64
	Objects       int
	// Nesting bounds the depth of values and of rendered objects.
	Nesting int
	// NoFileRefs refuses a values schema that has Helm read a file of this machine.
	NoFileRefs bool
}

// Extras are what a result holds only on request.
type Extras struct {
	// LocateNotes gives notes their lines too, which costs more renders.
	LocateNotes, Manifest, Diff bool
	// EffectDiffs gives each effect its diff.
	EffectDiffs bool
	// FixDir receives repairs for the stored release and the cluster's CRDs.
	FixDir string
}

// NeedsChart is false of an action on what is stored, and of a Sync, which has any number.
func (o Op) NeedsChart() bool {
	return o.Sync == nil && (o.Action == Deploy || o.Action == Apply)
}

// LeadsUp is true of an operation that is made for the next Checked one.
func (o Op) LeadsUp() bool {
	return o.Role != Checked && o.Role != Baseline
}

// LeadUp returns the index of the first operation that leads up to a Checked one, or else its own.
func (p Plan) LeadUp(checked int) int {
	for checked > 0 && p.Ops[checked-1].LeadsUp() {
		checked--
	}
	return checked
}

// Subject returns the operation at this index, or the Checked one that it leads up to.
func (p Plan) Subject(index int) Op {
	for p.Ops[index].LeadsUp() {
		index++
	}
	return p.Ops[index]
}

// Resolve returns a copy with the two defaults that have to be read first: the target's
// namespace, and the name of the checked chart, which is empty if that does not load.
func (p Plan) Resolve(namespace string, chartName func(Release) string) Plan {
	ops := slices.Clone(p.Ops)
	for i := range ops {
		options := &ops[i].Release.Options
		if options.Release == "" {
			if name := chartName(p.Subject(i).Release); name != "" {
				options.Release = ReleaseName(name)
			}
		}
		options.Namespace = cmp.Or(options.Namespace, namespace)
		options.StorageNamespace = cmp.Or(options.StorageNamespace, options.Namespace)
	}
	p.Ops = ops
	return p
}

var notInReleaseName = regexp.MustCompile(`[^a-z0-9]+`)

// ReleaseName makes a valid one of a chart's name, which may have any form.
func ReleaseName(chart string) string {
	const longest = 53
	if len(chart) <= longest && len(validation.IsDNS1123Subdomain(chart)) == 0 {
		return chart
	}
	name := notInReleaseName.ReplaceAllString(strings.ToLower(chart), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-"), "release")
}

// Amended returns the plan as far as a Checked operation, with more preludes ahead of its own.
func (p Plan) Amended(checked int, preludes []Op) Plan {
	at := checked
	for at > 0 && p.Ops[at-1].Role == Prelude {
		at--
	}
	p.Ops = slices.Concat(p.Ops[:at], preludes, p.Ops[at:checked+1])
	return p
}
