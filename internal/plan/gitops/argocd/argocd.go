// Package argocd reads Applications as Argo CD's repository server and controllers would, with those
// that they lead to.
package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/gitops/tree"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

const (
	// Group is shared with Argo's other projects.
	Group = "argoproj.io"
	// home is where Argo CD is installed, unless its Applications say otherwise.
	home = "argocd"

	kindApplication = "Application"
	kindSet         = "ApplicationSet"
	kindProject     = "AppProject"

	// mostApplications ends a chart that makes an Application of itself under ever new names.
	mostApplications = 5000
)

// reader follows one cluster's objects.
type reader struct {
	*tree.Tree
	helm int
	// tracksByLabel is the default before 3.0.
	tracksByLabel bool

	jobs, pending []*job
	projects      map[string]tree.Object
	clusters      []tree.Object
}

// job is an Application or an ApplicationSet.
type job struct {
	*tree.Unit
	object tree.Object
	// app is nil for a set, and for an object that does not decode.
	app *application
	// applied are the objects in which more may be declared.
	applied []tree.Object
}

// Read starts at a file or a folder of the checkout. The version is Argo CD's, such as "3.4", or "" for the newest.
func Read(ctx context.Context, t *tree.Tree, path, version string) (reading tree.Reading, _ error) {
	r := &reader{Tree: t, helm: 4}
	if version != "" {
		parsed, err := semver.NewVersion(version)
		if err != nil || parsed.Major() < 2 {
			return reading, fmt.Errorf("deployerVersion cannot be %q; give one of Argo CD, such as 3.4", version)
		} else if r.tracksByLabel = parsed.Major() < 3; r.tracksByLabel || parsed.Major() == 3 && parsed.Minor() < 5 {
			r.helm = 3
		}
	}
	r.helm = cmp.Or(t.Release.Helm, r.helm)
	roots, start := r.readRoots(ctx, path)
	if len(start.Findings) > 0 || start.IsStopped() || start.Unseen != "" {
		reading.Units = append(reading.Units, start)
	}
	reading.Namespaces, reading.APIs = []string{home}, ownAPIs()
	for _, root := range roots {
		reading.Namespaces = append(reading.Namespaces, root.GetNamespace())
	}
	err := r.follow(ctx, roots)
	if err == nil && r.takeManaged(roots) {
		err = r.follow(ctx, roots)
	}
	if err != nil {
		return reading, fmt.Errorf("%s %w", t.Checkout.Shown(path), err)
	}
	for _, j := range r.jobs {
		if reading.Units = append(reading.Units, j.Unit); j.app != nil && !j.IsStopped() {
			j.Stop(r.holdToProject(ctx, j))
		}
	}
	slices.Sort(reading.Namespaces)
	reading.Namespaces = slices.Compact(reading.Namespaces)
	return reading, context.Cause(ctx)
}

func ownAPIs() []string {
	const prefix = Group + "/v1alpha1/"
	return []string{prefix + kindApplication, prefix + kindSet, prefix + kindProject}
}

// follow reads all that the roots lead to.
func (r *reader) follow(ctx context.Context, roots []tree.Object) error {
	r.jobs, r.clusters, r.projects = nil, nil, map[string]tree.Object{}
	for r.declare(roots); len(r.pending) > 0 && ctx.Err() == nil; r.advance(ctx) {
		if len(r.jobs) > mostApplications {
			return fmt.Errorf("leads to more than %d Applications", mostApplications)
		}
	}
	return nil
}

// advance reads what is pending. A set comes last, as its generators may read what the others declare.
func (r *reader) advance(ctx context.Context) {
	next := lists.Filter(r.pending, func(j *job) bool { return j.object.GetKind() == kindApplication })
	if len(next) == 0 {
		next = slices.Clone(r.pending)
	}
	r.pending = slices.DeleteFunc(r.pending, func(j *job) bool { return slices.Contains(next, j) })
	tree.Each(next, func(j *job) {
		if j.object.GetKind() == kindSet {
			j.Stop(r.readSet(ctx, j))
		} else {
			j.Stop(r.readApplication(ctx, j))
		}
	})
	for _, j := range next {
		if j.applied = declarations(j.applied, j.Sync.Namespace); j.IsStopped() {
			j.applied = nil
		}
		// Of two objects with one name, a sync applies the last.
		last := map[finding.Object]*unstructured.Unstructured{}
		for _, object := range j.applied {
			last[object.ID()] = object.Unstructured
		}
		j.applied = lists.Filter(j.applied, func(o tree.Object) bool { return last[o.ID()] == o.Unstructured })
		r.declare(j.applied)
	}
}

// declarations returns those objects that bear on Argo CD itself, each with its namespace.
func declarations(objects []tree.Object, namespace string) (own []tree.Object) {
	for _, object := range objects {
		isCluster := object.Is("", "Secret") && object.GetLabels()["argocd.argoproj.io/secret-type"] == "cluster"
		if isCluster || object.Is(Group, kindApplication, kindSet, kindProject) {
			object.Unstructured = object.DeepCopy()
			object.SetNamespace(cmp.Or(object.GetNamespace(), namespace, home))
			own = append(own, object)
		}
	}
	return own
}

func (r *reader) declare(objects []tree.Object) {
	for _, object := range objects {
		switch known := slices.IndexFunc(r.jobs, func(j *job) bool { return j.object.ID() == object.ID() }); {
		case object.GetKind() == "Secret":
			r.clusters = append(r.clusters, object)
		case object.GetKind() == kindProject:
			r.projects[object.GetName()] = object
		case known < 0:
			j := r.newJob(object)
			r.jobs, r.pending = append(r.jobs, j), append(r.pending, j)
		case r.SecondOf(r.jobs[known].object, object) != nil:
			cmp.Or(object.Owner, r.jobs[known].Unit).Warn("not-owned", r.SecondOf(r.jobs[known].object, object))
		case r.jobs[known].Parent == nil && !descends(object.Owner, r.jobs[known].Unit):
			// The folder to start from may have it too.
			r.jobs[known].Parent = object.Owner
		}
	}
}

func descends(unit, from *tree.Unit) bool {
	return unit != nil && (unit == from || descends(unit.Parent, from))
}

func (r *reader) newJob(object tree.Object) *job {
	j := &job{Unit: r.NewDeclared(object), object: object}
	j.Release.Helm, j.Release.Options.WaitForJobs = r.helm, true
	j.Sync = &plan.Sync{Owner: object.ID(), OwnAPIs: ownAPIs(), Waves: &plan.Waves{TracksByLabel: r.tracksByLabel}}
	options := object.GetAnnotations()["argocd.argoproj.io/sync-options"]
	j.Pinned = strings.Contains(options, "Prune=false") || strings.Contains(options, "Prune=confirm")
	j.Release.Terms = plan.Terms{
		Deployer:        "Argo CD",
		CreateNamespace: "add the Namespace, or for the destination's CreateNamespace=true to the syncOptions",
		ApplyServerSide: "add ServerSideApply=true to the Application's syncOptions",
		Recreate: "keep the old value, or have it made anew with the annotation " +
			"argocd.argoproj.io/sync-options: Force=true,Replace=true",
		Keep: "to keep it, first sync it with the annotation argocd.argoproj.io/sync-options: Prune=false,Delete=false",
		Follow: "Argo CD applies nothing while a kind is missing; give the object a later sync wave, and the " +
			"annotation argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true",
		MakeEarlier:   "give what it needs an earlier argocd.argoproj.io/sync-wave, or make that a PreSync hook",
		KeepGenerated: "set it in the values, or name an existing Secret; lookup finds nothing under Argo CD",
		TakeOwnership: "leave out FailOnSharedResource=true",
	}
	return j
}
