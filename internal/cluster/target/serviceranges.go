package target

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// widestRange is the most host bits that every kube-apiserver accepts in a Service range.
const widestRange = 20

func (l *live) readServiceRanges(ctx context.Context) error {
	stated := func(ctx context.Context, version string) (*networkingv1.ServiceCIDR, error) {
		path := "/apis/networking.k8s.io/" + version + "/servicecidrs/kubernetes"
		return optional[networkingv1.ServiceCIDR](ctx, l.client, call{path: path})
	}
	ranges, err := stated(ctx, "v1")
	var addresses []netip.Addr
	if ranges == nil && err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() (err error) { ranges, err = stated(ctx, "v1beta1"); return err })
		group.Go(func() (err error) { addresses, err = l.serviceAddresses(ctx); return err })
		err = group.Wait()
	}
	if ranges != nil {
		l.facts.ServiceCIDRs = ranges.Spec.CIDRs
	} else if len(addresses) > 0 {
		l.facts.ServiceCIDRs, l.facts.ServiceCIDRsGuessed = guessRanges(addresses), true
	}
	return err
}

// serviceAddresses samples the addresses in use. That of the kubernetes Service comes first.
func (l *live) serviceAddresses(ctx context.Context) ([]netip.Addr, error) {
	var first *corev1.Service
	var sample *corev1.ServiceList
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		const path = "/api/v1/namespaces/default/services/kubernetes"
		first, err = optional[corev1.Service](ctx, l.client, call{path: path})
		return err
	})
	group.Go(func() (err error) {
		for _, path := range []string{"/api/v1/services", "/api/v1/namespaces/" + l.facts.Namespace + "/services"} {
			if sample == nil && err == nil {
				request := call{path: path, query: url.Values{"limit": {"50"}}}
				sample, err = optional[corev1.ServiceList](ctx, l.client, request)
			}
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var services []corev1.Service
	if first != nil {
		services = append(services, *first)
	}
	if sample != nil {
		services = append(services, sample.Items...)
	}
	var addresses []netip.Addr
	for _, service := range services {
		for _, text := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
			if address, err := netip.ParseAddr(text); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses, nil
}

// guessRanges errs on the wide side, so that an address that the target takes is not refused.
func guessRanges(addresses []netip.Addr) []string {
	var primary, secondary []netip.Addr
	for _, address := range addresses {
		if address.Is4() == addresses[0].Is4() {
			primary = append(primary, address)
		} else {
			secondary = append(secondary, address)
		}
	}
	ranges := []string{guessRange(primary).String()}
	if len(secondary) > 0 {
		ranges = append(ranges, guessRange(secondary).String())
	}
	return ranges
}

// guessRange prefers a range that starts just before the first address, as the real one does
// when that is the kubernetes Service's.
func guessRange(addresses []netip.Addr) netip.Prefix {
	const narrowestRange = 8
	first := addresses[0]
	for hostBits := widestRange; hostBits >= narrowestRange; hostBits-- {
		guess := netip.PrefixFrom(first, first.BitLen()-hostBits).Masked()
		outside := func(a netip.Addr) bool { return !guess.Contains(a) }
		if guess.Addr().Next() == first && !slices.ContainsFunc(addresses, outside) {
			return guess
		}
	}
	return netip.PrefixFrom(first, first.BitLen()-widestRange).Masked()
}
