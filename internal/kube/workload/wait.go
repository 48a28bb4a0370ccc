package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Wait is one of the ways in which Helm waits.
type Wait struct {
	// Legacy is Helm 3's, which Helm 4 has as --wait=legacy. Otherwise it is Helm 4's watcher.
	Legacy bool
	// Hook waits for a hook, and Jobs has --wait-for-jobs.
	Hook, Jobs bool
}

// Progress is how far the controllers have got with a workload.
type Progress struct {
	// Begun says that what stands between the workload and its Pods is there.
	Begun bool
	// New and Old count the Pods of its template and of older ones. A Pod that is admitted is taken to work.
	New, Old int
}

// Ends reports whether Helm is content with a workload that has got this far.
func (w Wait) Ends(runs *Workload, p Progress) bool {
	switch {
	case runs.Kind == "Pod":
		return p.New > 0
	case runs.Kind == "Job" && (w.Hook || w.Jobs && (!w.Legacy || runs.FixedCompletions)):
		return p.New >= runs.Completions
	case runs.Kind == "Job":
		// The watcher wants it to have started.
		return w.Legacy || !runs.Paused
	case w.Hook || runs.Paused:
		return true
	}
	strategy, all := runs.Strategy, runs.Replicas
	switch runs.Kind {
	case "Deployment":
		if w.Legacy {
			all -= strategy.MaxUnavailable
		}
		return p.Begun && p.New >= all
	case "StatefulSet":
		return p.Begun && (strategy.Never || p.New+p.Old >= all && p.New >= all-strategy.Partition)
	case "DaemonSet":
		return p.Begun && (strategy.Never && w.Legacy || p.New >= all)
	case "ReplicaSet":
		// The legacy wait looks only at the Pods that there are.
		return w.Legacy || p.New+p.Old >= all
	}
	return true
}

// Right is a verb on a resource. Named says that the right to the awaited object's name is enough.
type Right struct {
	Verb     string
	Resource schema.GroupResource
	Named    bool
}

// Look is the right that the wait needs to see an object at all.
func (w Wait) Look(resource schema.GroupResource) Right {
	if w.Legacy {
		return Right{Verb: "get", Resource: resource, Named: true}
	}
	return Right{Verb: "list", Resource: resource}
}

// Rights lists what the wait for an object takes. Its workload may be nil. A wait lasts unless all
// of its objects are ready at the first look, by when no watch has been refused yet.
func (w Wait) Rights(resource schema.GroupResource, runs *Workload, lasts bool) (rights []Right) {
	runs = cmp.Or(runs, &Workload{})
	switch {
	case runs.Kind == "Deployment" && runs.Paused && !w.Hook:
		return nil
	case w.Legacy && w.Hook && (runs.Kind == "Job" || runs.Kind == "Pod"):
		// Where it may not watch, it lists again.
		return []Right{{Verb: "list", Resource: resource, Named: true}}
	case !w.Legacy:
		if rights = []Right{w.Look(resource)}; lasts {
			rights = append(rights, Right{Verb: "watch", Resource: resource})
		}
	}
	switch kind := runs.Kind; {
	case w.Hook:
	case kind == "Deployment":
		rights = append(rights, Right{Verb: "list", Resource: appsv1.Resource("replicasets")})
	case kind == "ReplicaSet", kind == "ReplicationController" && w.Legacy, kind == "StatefulSet" && !w.Legacy:
		rights = append(rights, Right{Verb: "list", Resource: corev1.Resource("pods")})
	}
	return rights
}
