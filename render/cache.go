package render

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// recent is a cache that forgets what two loads in a row have not used.
type recent[K comparable, V any] struct {
	mutex             sync.Mutex
	current, previous map[K]V
}

func (r *recent[K, V]) get(key K) V {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if value, found := r.previous[key]; found {
		r.current[key] = value
	}
	return r.current[key]
}

func (r *recent[K, V]) put(key K, value V) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.current != nil {
		r.current[key] = value
	}
}

func (r *recent[K, V]) age() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.previous, r.current = r.current, map[K]V{}
}

// parseCache keeps parsed documents, of which few change from one deploy to the next.
type parseCache struct {
	files recent[document, []document]
	// crds are most of the bytes of most charts, and parse alike on every cluster.
	crds  recent[string, *unstructured.Unstructured]
	built recent[builtKey, *unstructured.Unstructured]
}

// builtKey is all that the client makes an object of, but for the scope of its kind.
type builtKey struct {
	raw, namespace string
	isValidated    bool
}

func (c *parseCache) putCRD(raw string, object *unstructured.Unstructured) {
	if crd.Is(object) && object.GetNamespace() == "" {
		c.crds.put(raw, object)
	}
}

// split is for a file of crds/.
func (c *parseCache) split(name, content string) []document {
	documents := c.files.get(document{name, content})
	if documents == nil {
		documents = split(name, content)
		c.files.put(document{name, content}, documents)
	}
	return documents
}

// warm parses crds/ ahead of a deploy, while the cluster may still be starting.
func (c *parseCache) warm(files []File) {
	c.files.age()
	c.crds.age()
	c.built.age()
	c.objects(files)
}

// objects parses files without a cluster, leaving out the documents that are not objects.
func (c *parseCache) objects(files []File) []*Object {
	var documents []document
	for _, file := range files {
		documents = append(documents, c.split(file.Name, string(file.Data))...)
	}
	parsed := mapInParallel(documents, func(doc document) *unstructured.Unstructured {
		object := c.crds.get(doc.raw)
		if object == nil {
			object = parseLeniently(doc.raw)
			c.putCRD(doc.raw, object)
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
