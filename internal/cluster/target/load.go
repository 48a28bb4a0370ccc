package target

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	jsoniter "github.com/json-iterator/go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/chartcheck/chartcheck/internal/plan"
)

const retake = "take a new one with `chartcheck snapshot FILE`"

func openSnapshot(path string) (Target, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot: %w", err)
	}
	loaded, err := loadSnapshot(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	loaded.facts.Description = "snapshot " + path
	return loaded, nil
}

// Preview reads only the facts at the start of a snapshot, by which a sandbox can start while the rest is read.
// It returns nil for any other target, and for a file whose faults Open will tell.
func Preview(spec plan.Target) *Facts {
	// A pipe can be read only once.
	if info, err := os.Stat(spec.Snapshot); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(spec.Snapshot)
	if err != nil {
		return nil
	}
	defer file.Close()
	stream := jsoniter.Parse(jsoniter.ConfigDefault, file, 64<<10)
	for key := stream.ReadObject(); key != "" && stream.Error == nil; key = stream.ReadObject() {
		if key != "cluster" {
			stream.Skip()
			continue
		}
		var cluster savedCluster
		if stream.ReadVal(&cluster); stream.Error == nil && cluster.Minor > 0 {
			return &cluster.Facts
		}
	}
	return nil
}

// loadSnapshot's errors read on from the file's name.
func loadSnapshot(content []byte) (*snapshot, error) {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	var file savedFile[savedObject]
	err := json.Unmarshal(content, &file)
	if err != nil {
		// A newer format may give the other fields new types.
		_ = json.Unmarshal(content, &file.savedHeader)
	}
	switch {
	case file.Format == formatName && file.Version > formatVersion:
		return nil, fmt.Errorf("is a snapshot of format version %d, and this chartcheck reads version %d; "+
			"upgrade chartcheck, or %s",
			file.Version, formatVersion, retake)
	case err != nil && bytes.Contains(content, []byte(`"`+formatName+`"`)):
		return nil, fmt.Errorf("is a truncated or damaged snapshot (%w); %s", err, retake)
	case file.Format != formatName:
		return nil, fmt.Errorf("is not a chartcheck snapshot; %s", retake)
	}
	loaded, err := newSnapshot(&file)
	if err != nil {
		return nil, fmt.Errorf("is a damaged snapshot (%w); %s", err, retake)
	}
	return loaded, nil
}

func newSnapshot(file *savedFile[savedObject]) (_ *snapshot, err error) {
	cluster := file.Cluster
	switch {
	case file.Version != formatVersion:
		return nil, errors.New("it has no format version")
	case !cluster.Blank && (cluster.Minor <= 0 || len(cluster.Resources) == 0):
		return nil, errors.New("it has no Kubernetes version or no APIs")
	case slices.Contains(cluster.Groups, nil) || slices.Contains(cluster.Resources, nil):
		return nil, errors.New("one of its APIs is null")
	}
	s := &snapshot{
		facts: cluster.Facts, resources: map[schema.GroupResource]heldResource{}, schemas: map[string]*props{},
		nodes: file.Nodes, engines: file.Engines,
	}
	s.facts.Kind, s.facts.Namespace = Snapshot, cmp.Or(cluster.Namespace, metav1.NamespaceDefault)
	if cluster.Blank {
		s.facts.Kind = Blank
	}
	for name, saved := range file.Resources {
		if s.resources[schema.ParseGroupResource(name)], err = hold(saved); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	expanded := map[string]*props{}
	for kind, text := range file.Fields {
		if s.schemas[kind], err = file.Shapes.expand(text, expanded, 0); err != nil {
			return nil, fmt.Errorf("the fields of %s: %w", kind, err)
		}
	}
	maps.Copy(s.schemas, file.Schemas)
	return s, nil
}

// savedObject is decoded when it is first read. A check reads few of them, and CRDs can be most of a large file.
type savedObject struct {
	key string
	// read is nil for an object that lacks one of its names.
	read func() (*unstructured.Unstructured, error)
}

func (o *savedObject) UnmarshalJSON(data []byte) error {
	data, metadata := bytes.Clone(data), jsoniter.Get(data, "metadata")
	kind, name := textOf(jsoniter.Get(data, "kind")), textOf(metadata.Get("name"))
	if kind == "" || name == "" || textOf(jsoniter.Get(data, "apiVersion")) == "" {
		return nil
	}
	o.key = objectKey(textOf(metadata.Get("namespace")), name)
	o.read = sync.OnceValues(func() (*unstructured.Unstructured, error) {
		object := &unstructured.Unstructured{}
		if err := json.Unmarshal(data, &object.Object); err != nil {
			return nil, fmt.Errorf("the snapshot's %s %s is damaged (%w); %s", kind, name, err, retake)
		}
		return object, nil
	})
	return nil
}

func textOf(value jsoniter.Any) string {
	text, _ := value.GetInterface().(string)
	return text
}

func hold(saved *savedResource[savedObject]) (heldResource, error) {
	if saved == nil {
		return heldResource{}, errors.New("it is null")
	}
	held := heldResource{coverage: saved.coverage}
	for _, object := range saved.Objects {
		if object.read == nil {
			return held, errors.New("an object has no apiVersion, kind or name")
		}
		held.entries = append(held.entries, entry{key: object.key, read: object.read})
	}
	for _, name := range saved.Names {
		held.entries = append(held.entries, entry{key: objectKey(name.Namespace, name.Name), stub: name})
	}
	slices.SortFunc(held.entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	for i := 1; i < len(held.entries); i++ {
		if held.entries[i].key == held.entries[i-1].key {
			return held, fmt.Errorf("%s is there twice", strings.TrimPrefix(held.entries[i].key, "/"))
		}
	}
	return held, nil
}
