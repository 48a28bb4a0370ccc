package mirror

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
)

// addresses knows which Service has each node port and cluster IP.
type addresses struct {
	mirror *Mirror
	// holders is read only for a chart that asks for a fixed address.
	holders map[string]*unstructured.Unstructured
}

func addressesOf(object *unstructured.Unstructured) []string {
	var service corev1.Service
	// The server will say what is wrong with a Service that does not convert.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service)
	var addresses []string
	for _, text := range append(service.Spec.ClusterIPs, service.Spec.ClusterIP) {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address.String())
		}
	}
	for _, port := range append(service.Spec.Ports, corev1.ServicePort{NodePort: service.Spec.HealthCheckNodePort}) {
		if port.NodePort != 0 {
			addresses = append(addresses, strconv.Itoa(int(port.NodePort)))
		}
	}
	return addresses
}

func (a *addresses) read(ctx context.Context) error {
	a.holders = map[string]*unstructured.Unstructured{}
	err := a.mirror.State.List(ctx, target.Query{Resource: Services}, func(service *unstructured.Unstructured) error {
		for _, address := range addressesOf(service) {
			a.holders[address] = service
		}
		return nil
	})
	return a.mirror.Gaps.Tolerate(err, evidence.GapState, "the node ports and cluster IPs in use")
}

func (a *addresses) copyHolders(ctx context.Context, service *unstructured.Unstructured) (err error) {
	for _, address := range addressesOf(service) {
		if a.holders == nil {
			err = a.read(ctx)
		}
		if holder := a.holders[address]; err == nil && holder != nil {
			err = a.mirror.keep(ctx, RefTo(Services, holder), holder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AddressHolder returns the other Service that has one of this one's addresses, or nil.
func (s *State) AddressHolder(service *unstructured.Unstructured) *unstructured.Unstructured {
	wanted := sets.New(addressesOf(service)...)
	for _, key := range slices.Concat(s.copied.sortedKeys(), s.written.sortedKeys()) {
		if key.Resource != Services.GroupResource() || key == RefTo(Services, service).Key() {
			continue
		}
		other := s.Known(Ref{Services, key.Namespace, key.Name})
		if other != nil && wanted.HasAny(addressesOf(other)...) {
			return other
		}
	}
	return nil
}
