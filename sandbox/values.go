package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Value is an object as etcd holds it. The zero value is that of one that does not exist.
type Value struct {
	Bytes []byte
	// Revision is the object's resourceVersion.
	Revision int64
}

// Value reads an object past the server.
func (s *Sandbox) Value(ctx context.Context, key Key) (Value, error) {
	found, err := s.store.get(ctx, key.path(), clientv3.WithSerializable())
	if err != nil {
		return Value{}, fmt.Errorf("reading %s in the sandbox's etcd: %w", key.path(), err)
	} else if len(found.Kvs) == 0 {
		return Value{}, nil
	}
	return Value{Bytes: found.Kvs[0].Value, Revision: found.Kvs[0].ModRevision}, nil
}

// PutBack stores the bytes of a Value again, or with none removes the object. Call Settle before a
// write that must meet it.
func (s *Sandbox) PutBack(ctx context.Context, key Key, bytes []byte) (Value, error) {
	if bytes == nil {
		return Value{}, s.Remove(ctx, key)
	}
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	put, err := s.store.do(ctx, clientv3.OpPut(key.path(), string(bytes)))
	if err != nil {
		return Value{}, fmt.Errorf("writing %s to the sandbox's etcd: %w", key.path(), err)
	}
	s.canaries.changed(key.path())
	return Value{Bytes: bytes, Revision: put.Put().Header.Revision}, nil
}

// Surroundings is a digest of what bears on every write of an object: its namespace, its CRD, and all
// other admission policies and webhook configurations.
func (s *Sandbox) Surroundings(ctx context.Context, key Key) (digest [sha256.Size]byte, _ error) {
	definition := Key{Resource: apiextensionsv1.Resource("customresourcedefinitions"), Name: key.Resource.String()}
	namespace := Key{Resource: corev1.Resource("namespaces"), Name: key.Namespace}
	found, err := s.store.do(ctx, clientv3.OpTxn(nil, []clientv3.Op{
		// A CRD can be a megabyte, so its revision stands for it.
		clientv3.OpGet(definition.path(), clientv3.WithSerializable(), clientv3.WithKeysOnly()),
		clientv3.OpGet(namespace.path(), clientv3.WithSerializable()),
		clientv3.OpGet(registry+"mutating", clientv3.WithSerializable(), clientv3.WithPrefix()),
		clientv3.OpGet(registry+"validating", clientv3.WithSerializable(), clientv3.WithPrefix()),
	}, nil))
	if err != nil {
		return digest, fmt.Errorf("reading the sandbox's etcd: %w", err)
	}
	hash := sha256.New()
	for _, response := range found.Txn().Responses {
		for _, entry := range response.GetResponseRange().Kvs {
			if len(entry.Value) == 0 {
				_, _ = fmt.Fprintln(hash, entry.ModRevision)
			} else if path := string(entry.Key); path != key.path() && !IsInternal("", path) {
				_, _ = fmt.Fprintf(hash, "%s %d\n%s", entry.Key, len(entry.Value), entry.Value)
			}
		}
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
