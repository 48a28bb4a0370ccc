package mirror

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
)

// addressBook maps each node port and cluster IP in use to the Service that has it.
type addressBook map[string]*unstructured.Unstructured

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

func (m *Mirror) readAddresses(ctx context.Context) (addressBook, error) {
	book := addressBook{}
	err := m.Visit(ctx, target.Query{Resource: Services}, func(service *unstructured.Unstructured) error {
		for _, address := range addressesOf(service) {
			book[address] = service
		}
		return nil
	})
	return book, m.tolerate(err, GapState, "the node ports and cluster IPs in use")
}

// copyAddressHolders lists the target's Services only for a chart that asks for a fixed address.
func (m *Mirror) copyAddressHolders(ctx context.Context, service *unstructured.Unstructured) error {
	for _, address := range addressesOf(service) {
		book, err := m.addresses()
		if err == nil && book[address] != nil {
			err = m.keep(ctx, RefTo(Services, book[address]), book[address])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AddressHolder returns the other Service that has one of this one's addresses, or nil.
func (m *Mirror) AddressHolder(service *unstructured.Unstructured) *unstructured.Unstructured {
	wanted := addressesOf(service)
	for _, key := range slices.Concat(sortedKeys(m.copied), sortedKeys(m.written)) {
		if key.Resource != Services.GroupResource() || key == RefTo(Services, service).key() {
			continue
		}
		other := m.Current(Ref{Services, key.Namespace, key.Name})
		if other != nil && slices.ContainsFunc(addressesOf(other), func(address string) bool { return slices.Contains(wanted, address) }) {
			return other
		}
	}
	return nil
}
