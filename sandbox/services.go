package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/netip"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"
)

// ipAddressMinor is the first that records each cluster IP as an IPAddress, not in a bitmap.
const ipAddressMinor = 33

// serviceRanges are where Services get their addresses and node ports.
type serviceRanges struct {
	cidrs []netip.Prefix
	ports *utilnet.PortRange
}

func parseServiceRanges(options Options) (ranges serviceRanges, err error) {
	if ranges.ports, err = utilnet.ParsePortRange(cmp.Or(options.NodePorts, "30000-32767")); err != nil {
		return ranges, fmt.Errorf("node port range %q: %w", options.NodePorts, err)
	}
	cidrs := options.ServiceCIDRs
	if len(cidrs) == 0 {
		cidrs = []string{"10.96.0.0/12"}
	}
	for _, text := range cidrs {
		cidr, err := netip.ParsePrefix(text)
		if err != nil {
			return ranges, fmt.Errorf("service address range: %w", err)
		}
		ranges.cidrs = append(ranges.cidrs, cidr.Masked())
	}
	return ranges, nil
}

func (r serviceRanges) cidrTexts() []string {
	texts := make([]string, len(r.cidrs))
	for i, cidr := range r.cidrs {
		texts[i] = cidr.String()
	}
	return texts
}

// allocates reports whether the server has set up the allocation of cluster IPs, for which /readyz does not wait.
func (c *canaries) allocates(ctx context.Context) bool {
	const service = "{apiVersion: v1, kind: Service, " + canaryMeta +
		", spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 1}]}}"
	answer, err := c.ask(ctx, probe{http.MethodPost, canaryPath + "services", service}, "")
	return err == nil && !strings.Contains(answer, "allocator not ready")
}

// allocator does for a seeded Service what a server's repair loop would, in its own time.
type allocator struct {
	store *store
	serviceRanges
	minor int
}

// allocateAll must come before a running server can see the objects, or that loop may make the same records.
func (a allocator) allocateAll(ctx context.Context, objects []Object) error {
	for _, object := range objects {
		if object.Resource == corev1.Resource("services") {
			if err := a.allocate(ctx, object); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a allocator) allocate(ctx context.Context, object Object) error {
	var service corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service); err != nil {
		return fmt.Errorf("reading Service %s: %w", object.GetName(), err)
	}
	ports := []int32{service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		ports = append(ports, port.NodePort)
	}
	for _, port := range ports {
		if a.ports.Contains(int(port)) {
			if err := a.setBit(ctx, "servicenodeports", int(port)-a.ports.Base); err != nil {
				return err
			}
		}
	}
	for _, text := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
		if address, err := netip.ParseAddr(text); err == nil {
			if err := a.allocateAddress(ctx, &service, address); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a allocator) allocateAddress(ctx context.Context, service *corev1.Service, address netip.Addr) error {
	if a.minor >= ipAddressMinor {
		return a.store.put(ctx, []Object{ipAddress(address, service.Namespace, service.Name)})
	}
	for i, cidr := range a.cidrs {
		offset := new(big.Int).SetBytes(address.AsSlice())
		offset.Sub(offset, new(big.Int).SetBytes(cidr.Addr().Next().AsSlice()))
		if cidr.Contains(address) && offset.Sign() >= 0 && offset.BitLen() <= 20 {
			return a.setBit(ctx, []string{"serviceips", "secondaryserviceips"}[min(i, 1)], int(offset.Int64()))
		}
	}
	return nil
}

// ipAddress records that a Service has the address.
func ipAddress(address netip.Addr, namespace, service string) Object {
	family := corev1.IPv4Protocol
	if address.Is6() {
		family = corev1.IPv6Protocol
	}
	record := literal(`{apiVersion: networking.k8s.io/v1, kind: IPAddress,
  metadata: {name: %q, labels: {ipaddress.kubernetes.io/ip-family: %s,
    ipaddress.kubernetes.io/managed-by: ipallocator.k8s.io}},
  spec: {parentRef: {resource: services, namespace: %q, name: %q}}}`, address, family, namespace, service)
	// A server's repair loop takes an old one for a leak, until it has heard of the Service.
	record.SetCreationTimestamp(metav1.Now())
	return record
}

func (a allocator) setBit(ctx context.Context, rangeName string, bit int) error {
	key := registry + "ranges/" + rangeName
	stored, err := a.store.get(ctx, key)
	if err != nil {
		return fmt.Errorf("reading the sandbox's %s: %w", rangeName, err)
	}
	if len(stored.Kvs) == 0 {
		return fmt.Errorf("the sandbox's server has not set up its %s", rangeName)
	}
	var allocation corev1.RangeAllocation
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(stored.Kvs[0].Value, nil, &allocation); err != nil {
		return fmt.Errorf("decoding the sandbox's %s: %w", rangeName, err)
	}
	taken := new(big.Int).SetBytes(allocation.Data)
	allocation.Data = taken.SetBit(taken, bit, 1).Bytes()
	allocation.APIVersion, allocation.Kind = "v1", "RangeAllocation"
	value, err := json.Marshal(allocation)
	if err == nil {
		_, err = a.store.do(ctx, clientv3.OpPut(key, string(value)))
	}
	if err != nil {
		return fmt.Errorf("writing the sandbox's %s: %w", rangeName, err)
	}
	return nil
}
