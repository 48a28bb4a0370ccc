package render

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"
)

// Publisher is for a server that learns of the cluster's kinds only as they are needed.
type Publisher interface {
	// Publish is called, one at a time, before Helm validates a kind by the OpenAPI document. It
	// reports whether a document that was read earlier may lack a kind that the cluster's had then.
	Publish(ctx context.Context, kind schema.GroupVersionKind) (isLate bool, err error)
}

func (d *deployment) factory() cmdutil.Factory {
	getter := clientGetter{d.cluster, d.cluster.Config}
	return &factory{
		Factory: cmdutil.NewFactory(getter), ctx: d.ctx, getter: getter, published: sets.New[schema.GroupVersionKind](),
	}
}

// factory makes one validator for all documents, since each fetches the OpenAPI documents anew,
// and runs it only where it does anything.
type factory struct {
	cmdutil.Factory
	// ctx is the run's, as Helm passes none.
	ctx    context.Context
	getter clientGetter

	mutex     sync.Mutex
	strict    validation.Schema
	published sets.Set[schema.GroupVersionKind]
}

func (f *factory) Validator(directive string) (validation.Schema, error) {
	if directive != metav1.FieldValidationStrict {
		return f.Factory.Validator(directive)
	}
	return f, nil
}

func (f *factory) ValidateBytes(data []byte) (err error) {
	kinds, isSingleObject := kindsIn(data)
	if f.getter.cluster.ValidatesFields && isSingleObject {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := f.publish(kinds); err != nil {
		return err
	}
	if f.strict == nil {
		// A factory keeps the first document that it reads.
		if f.strict, err = cmdutil.NewFactory(f.getter).Validator(metav1.FieldValidationStrict); err != nil {
			return err
		}
	}
	return f.strict.ValidateBytes(data)
}

func (f *factory) publish(kinds []metav1.TypeMeta) error {
	publisher := f.getter.cluster.Publisher
	for _, each := range kinds {
		kind := each.GroupVersionKind()
		if publisher == nil || f.published.Has(kind) {
			continue
		}
		isLate, err := publisher.Publish(f.ctx, kind)
		if err != nil {
			return err
		} else if f.published.Insert(kind); isLate {
			f.strict = nil
		}
	}
	return nil
}

// kindsIn gives a document's kind, or those of its items. isSingleObject is false of what the client
// validates whatever the server can do: a list, and a document that lacks a kind or an apiVersion.
func kindsIn(data []byte) (kinds []metav1.TypeMeta, isSingleObject bool) {
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	err := utiljson.Unmarshal(data, &head)
	if head.Kind == "List" || strings.HasSuffix(head.Kind, "List") && head.Items != nil {
		_ = utiljson.Unmarshal(head.Items, &kinds) // The validator names what is wrong with them.
		return kinds, false
	}
	return []metav1.TypeMeta{head.TypeMeta}, err == nil && head.APIVersion != "" && head.Kind != ""
}
