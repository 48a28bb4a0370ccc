package sandbox

import (
	"context"
	"fmt"
	"maps"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// baseline is the state that Reset returns to.
type baseline struct {
	values map[string]string
	// revision is the last at which etcd was known to hold values.
	revision int64
	// spared are the keys that the last Reset left as they were.
	spared sets.Set[string]
}

func (s *store) baseline(ctx context.Context) (*baseline, error) {
	all, err := s.get(ctx, registry, clientv3.WithPrefix())
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's etcd: %w", err)
	}
	base := &baseline{values: map[string]string{}, revision: all.Header.Revision}
	for _, entry := range all.Kvs {
		base.values[string(entry.Key)] = string(entry.Value)
	}
	return base, nil
}

// Reset returns the sandbox to the state in which Start left it, but for the objects to keep.
// Call Settle before the next write.
func (s *Sandbox) Reset(ctx context.Context, keep ...Key) error {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	now, err := s.store.get(ctx, registry, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return fmt.Errorf("reading the sandbox's etcd: %w", err)
	}
	spared := sets.New[string]()
	for _, key := range keep {
		spared.Insert(key.path())
	}
	var operations []clientv3.Op
	toRestore := maps.Clone(s.baseline.values)
	for _, entry := range now.Kvs {
		key := string(entry.Key)
		_, inBaseline := toRestore[key]
		untouched := inBaseline && entry.ModRevision <= s.baseline.revision && !s.baseline.spared.Has(key)
		if untouched || spared.Has(key) || strings.Contains(key, canaryName) {
			delete(toRestore, key)
		} else if !inBaseline {
			operations = append(operations, clientv3.OpDelete(key))
		}
	}
	for key, value := range toRestore {
		operations = append(operations, clientv3.OpPut(key, value))
	}
	if err := s.store.apply(ctx, operations); err != nil {
		return err
	}
	for _, operation := range operations {
		s.canaries.changed(string(operation.KeyBytes()))
	}
	// Without this a sandbox grows with each Reset.
	s.store.compact(ctx, s.baseline.revision)
	after, err := s.store.get(ctx, registry)
	if err != nil {
		return fmt.Errorf("reading the sandbox's etcd: %w", err)
	}
	s.baseline.revision, s.baseline.spared = after.Header.Revision, spared
	return nil
}
