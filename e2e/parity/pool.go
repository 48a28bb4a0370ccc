package parity

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/sandbox"
)

// Pool lends out the clusters that Helm runs on, since a reset is far quicker than a start.
type Pool struct {
	// Blank describes the server of a dryrun that has no target.
	Blank sandbox.Options

	mutex sync.Mutex
	idle  []*Cluster
}

// idleLimit bounds the memory of servers that only one scenario needs.
const idleLimit = 4

func (p *Pool) take(ctx context.Context, options sandbox.Options) (*Cluster, error) {
	options.OpenAPI = true
	p.mutex.Lock()
	index := slices.IndexFunc(p.idle, func(c *Cluster) bool { return reflect.DeepEqual(c.options, options) })
	if index < 0 {
		p.mutex.Unlock()
		return Start(ctx, options)
	}
	defer p.mutex.Unlock()
	cluster := p.idle[index]
	p.idle = slices.Delete(p.idle, index, index+1)
	return cluster, nil
}

func (p *Pool) giveBack(cluster *Cluster) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.idle = append(p.idle, cluster); len(p.idle) <= idleLimit {
		return nil
	}
	oldest := p.idle[0]
	p.idle = p.idle[1:]
	return oldest.Stop()
}

// Close stops the clusters.
func (p *Pool) Close() (err error) {
	for _, cluster := range p.idle {
		err = errors.Join(err, cluster.Stop())
	}
	return err
}

// restore leaves the cluster with these objects and no others.
func (c *Cluster) restore(ctx context.Context, objects []sandbox.Object) error {
	// The server must have let go of the old CRDs before it meets others of their names.
	if err := errors.Join(c.Reset(ctx), c.awaitCRDs(ctx)); err != nil {
		return err
	}
	for _, object := range objects {
		if kind, found, _ := unstructured.NestedStringMap(object.Object, "spec", "paramKind"); found {
			param := schema.FromAPIVersionAndKind(kind["apiVersion"], kind["kind"])
			resource, _ := meta.UnsafeGuessKindToResource(param)
			c.FollowParams(resource.GroupResource(), param)
		}
	}
	return errors.Join(c.Seed(ctx, objects...), c.awaitCRDs(ctx), c.SettleRights(ctx))
}
