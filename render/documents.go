package render

import (
	"bufio"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const sourceComment = "# Source: "

// document is one YAML document of a stream.
type document struct {
	template string
	// raw is what the client parses: a block scalar at its end keeps its line break.
	raw string
}

func (d document) text() string {
	return strings.TrimSpace(d.raw)
}

// split cuts a stream where Kubernetes' client does. One that it cannot cut comes back whole, so
// that the client gives its own error.
func split(template, stream string) []document {
	var documents []document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(stream)))
	for {
		data, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			return []document{{template, stream}}
		}
		doc := document{template, strings.TrimPrefix(string(data), "---\n")}
		if comment, found := strings.CutPrefix(doc.raw, sourceComment); found && template == "" {
			doc.template, doc.raw, _ = strings.Cut(comment, "\n")
		}
		documents = append(documents, doc)
	}
}

// parseLeniently returns an empty object for a document that is not a map.
func parseLeniently(raw string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte(raw))
	if err != nil || utiljson.Unmarshal(data, &object.Object) != nil || object.Object == nil {
		object.Object = map[string]any{}
	}
	return object
}

func isCRD(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "apiextensions.k8s.io/v1" && object.GetKind() == "CustomResourceDefinition"
}

// crdCache keeps parsed CRDs, which are most of the bytes of most charts and rarely change.
// It forgets those that two loads in a row have not used.
type crdCache struct {
	mutex             sync.Mutex
	current, previous map[string]*unstructured.Unstructured
}

func (c *crdCache) get(raw string) *unstructured.Unstructured {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if object := c.previous[raw]; object != nil {
		c.current[raw] = object
	}
	return c.current[raw]
}

func (c *crdCache) put(raw string, object *unstructured.Unstructured) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if isCRD(object) && object.GetNamespace() == "" && c.current != nil {
		c.current[raw] = object
	}
}

// warm parses crds/ ahead of a deploy, while the cluster may still be starting.
func (c *crdCache) warm(files []File) {
	c.mutex.Lock()
	c.previous, c.current = c.current, map[string]*unstructured.Unstructured{}
	c.mutex.Unlock()
	c.objects(files)
}

// objects parses files without a cluster, leaving out the documents that are not objects.
func (c *crdCache) objects(files []File) []*Object {
	var documents []document
	for _, file := range files {
		documents = append(documents, split(file.Name, string(file.Data))...)
	}
	parsed := mapInParallel(documents, func(doc document) *unstructured.Unstructured {
		object := c.get(doc.raw)
		if object == nil {
			object = parseLeniently(doc.raw)
			c.put(doc.raw, object)
		}
		return object
	})
	var objects []*Object
	for i, doc := range documents {
		whole := Object{Phase: PhaseCRDs, Template: doc.template, Text: doc.text(), Item: -1, Stated: parsed[i]}
		if list, err := parsed[i].ToList(); err == nil && parsed[i].IsList() {
			for index := range list.Items {
				item := whole
				item.Item, item.Stated = index, &list.Items[index]
				objects = append(objects, &item)
			}
		} else if parsed[i].GetKind() != "" {
			objects = append(objects, &whole)
		}
	}
	return objects
}

func mapInParallel[In, Out any](inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i] = work(input)
			return nil
		})
	}
	_ = group.Wait()
	return outputs
}
