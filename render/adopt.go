package render

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
)

// OwnershipError says that an object exists and is not this release's.
type OwnershipError struct {
	// Release and Namespace are the owner's, or empty if the object has none.
	Release, Namespace string
	Err                error
}

func (e *OwnershipError) Error() string { return e.Err.Error() }
func (e *OwnershipError) Unwrap() error { return e.Err }

// findUnadoptable follows up Helm's refusal of one existing object by finding all like it.
// It reports whether there were any, so that the next attempt can go on without them.
func (d *deployment) findUnadoptable() bool {
	refusal := d.run.Err
	if refusal == nil || !strings.HasPrefix(strings.ToLower(refusal.Error()), "unable to continue with ") {
		return false
	}
	inStored := sets.New[string]()
	for _, info := range d.stored {
		inStored.Insert(versionedKey(info))
	}
	found := false
	for _, info := range d.manifest {
		// Only Helm 3 refuses generateName, and says so in these words.
		unnamed := info.Name == "" && !strings.Contains(refusal.Error(), "name may not be empty")
		if inStored.Has(versionedKey(info)) || unnamed {
			continue
		}
		err := d.options.checkAdoptable(info)
		if err == nil {
			continue
		}
		if owned := (*OwnershipError)(nil); !found && errors.As(err, &owned) {
			owned.Err = refusal
		}
		found = true
		d.unadoptable.Insert(d.objects[info].identity())
		d.refuse(&Step{Object: d.objects[info], Verb: VerbAdopt, Err: err})
	}
	return found
}

func versionedKey(info *resource.Info) string {
	return fmt.Sprint(info.Mapping.GroupVersionKind, "/", info.Namespace, "/", info.Name)
}

func (o *Options) checkAdoptable(info *resource.Info) error {
	existing, err := resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil || o.TakeOwnership {
		return err
	}
	marks, err := meta.Accessor(existing)
	if err != nil || Owns(o.Release, o.Namespace, marks) {
		return err
	}
	return &OwnershipError{
		Release: marks.GetAnnotations()[releaseNameMark], Namespace: marks.GetAnnotations()[releaseNamespaceMark],
		Err: errors.New("the object exists and does not have this release's ownership label and annotations"),
	}
}

const (
	managerMark          = "app.kubernetes.io/managed-by"
	releaseNameMark      = "meta.helm.sh/release-name"
	releaseNamespaceMark = "meta.helm.sh/release-namespace"
)

// Owns reports whether an object carries the marks by which Helm knows it for the release's.
func Owns(release, namespace string, object metav1.Object) bool {
	return object.GetLabels()[managerMark] == "Helm" &&
		object.GetAnnotations()[releaseNameMark] == release &&
		object.GetAnnotations()[releaseNamespaceMark] == namespace
}

// Owned returns a copy of an object that has those marks.
func Owned(release, namespace string, object *unstructured.Unstructured) *unstructured.Unstructured {
	owned := withOwnMetadata(object)
	owned.SetLabels(labels.Merge(owned.GetLabels(), labels.Set{managerMark: "Helm"}))
	owned.SetAnnotations(
		labels.Merge(owned.GetAnnotations(), labels.Set{releaseNameMark: release, releaseNamespaceMark: namespace}))
	return owned
}
