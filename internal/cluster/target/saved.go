package target

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/engine"
)

const (
	formatName    = "chartcheck-snapshot"
	formatVersion = 1
)

var (
	crds       = apiextensionsv1.Resource("customresourcedefinitions")
	namespaces = corev1.Resource("namespaces")
	secrets    = corev1.Resource("secrets")
	configMaps = corev1.Resource("configmaps")
)

// Saved is a captured target.
type Saved struct {
	file savedFile[map[string]any]
}

type savedHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// savedFile is the snapshot format. A change that an older reader would misread needs a new version.
type savedFile[Object any] struct {
	savedHeader
	Gaps    []string     `json:"gaps,omitempty"`
	Cluster savedCluster `json:"cluster"`
	// Resources are keyed as "deployments.apps".
	Resources map[string]*savedResource[Object] `json:"resources,omitempty"`
	// Nodes have only what decides where a DaemonSet runs.
	Nodes []map[string]any `json:"nodes,omitempty"`
	// Engines have the little that is needed of each policy engine's Deployment.
	Engines map[engine.Engine]engine.Settings `json:"engines,omitempty"`
	// Schemas and Fields are keyed as "apps/v1 Deployment". Fields are in the compact form of shapes.
	Schemas map[string]*props `json:"schemas,omitempty"`
	Fields  map[string]string `json:"fields,omitempty"`
	Shapes  shapes            `json:"shapes,omitempty"`
}

type savedCluster struct {
	Blank bool `json:"blank,omitempty"`
	Facts
}

type savedResource[Object any] struct {
	coverage
	Objects []Object `json:"objects,omitempty"`
	Names   []stub   `json:"names,omitempty"`
}

// coverage says where a snapshot knows that a missing object does not exist.
type coverage struct {
	// Complete are the scopes in which every object is in Objects or Names.
	Complete []scope `json:"complete,omitempty"`
	// ThinnedIn are namespaces in which, for all that, objects that a controller owns were left out.
	ThinnedIn []string `json:"thinnedIn,omitempty"`
}

// scope is a part of a resource's objects. Each field that is set narrows it.
type scope struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Selector  string `json:"selector,omitempty"`
}

// Gaps says what was out of reach, a sentence each.
func (s *Saved) Gaps() []string {
	return s.file.Gaps
}

// HoldsSecrets reports whether a Secret or a release record is held in full.
func (s *Saved) HoldsSecrets() bool {
	found := errors.New("found")
	return s.Each(func(resource schema.GroupResource, object *unstructured.Unstructured) error {
		if resource == secrets || isRecord(resource, object.GetLabels()) {
			return found
		}
		return nil
	}) != nil
}

// Each visits the objects that are held in full, by resource, namespace and name. It stops at
// the first error.
func (s *Saved) Each(visit func(schema.GroupResource, *unstructured.Unstructured) error) error {
	for _, name := range slices.Sorted(maps.Keys(s.file.Resources)) {
		for _, fields := range s.file.Resources[name].Objects {
			if err := visit(schema.ParseGroupResource(name), &unstructured.Unstructured{Object: fields}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write replaces the file in one step. Only its owner can read one that holds secret data.
func (s *Saved) Write(path string) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	mode := os.FileMode(0o644)
	if s.HoldsSecrets() {
		mode = 0o600
	}
	err := encoder.Encode(s.file)
	if err == nil {
		err = replaceFile(path, content.Bytes(), mode)
	}
	if err != nil {
		return fmt.Errorf("writing the snapshot %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, content []byte, mode os.FileMode) error {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = temporary.Write(content)
	if err = errors.Join(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temporary.Name()))
	}
	return nil
}
