package render

import (
	"bufio"
	"errors"
	"io"
	"runtime"
	"strings"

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
