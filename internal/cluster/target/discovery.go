package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
)

const (
	// aggregatedTimeout is how long discovery waits for an aggregated API before taking it for dead.
	aggregatedTimeout = 3 * time.Second
	parallelRequests  = 16

	// v2beta1, which 1.27 to 1.29 serve, has the same fields as v2.
	acceptDiscovery = discovery.AcceptV2 +
		",application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + discovery.AcceptV1
)

func (l *live) readVersion(ctx context.Context) error {
	info, err := ask[version.Info](ctx, l.client, call{path: "/version"})
	if err != nil {
		return err
	}
	// Managed clusters say "31+", and some builds leave the field empty.
	minor, err := strconv.Atoi(strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+"))
	if err != nil {
		parsed, err := utilversion.ParseGeneric(info.GitVersion)
		if err != nil {
			return fmt.Errorf("its /version names no Kubernetes version: %w", err)
		}
		minor = int(parsed.Minor())
	}
	l.facts.Version, l.facts.Minor = *info, minor
	return nil
}

// discoveryRoot is the answer to /api or /apis, in whichever form the server has.
type discoveryRoot struct {
	Kind     string                             `json:"kind"`
	Items    []apidiscoveryv2.APIGroupDiscovery `json:"items"`
	Versions []string                           `json:"versions"`
	Groups   []metav1.APIGroup                  `json:"groups"`
}

func (l *live) readDiscovery(ctx context.Context) error {
	var core, named Facts
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.discover(ctx, "/api", &core) })
	group.Go(func() error { return l.discover(ctx, "/apis", &named) })
	if err := group.Wait(); err != nil {
		return err
	}
	if len(core.Resources) == 0 {
		return errors.New("it does not serve the core Kubernetes API")
	}
	l.facts.Groups, l.facts.Resources = append(core.Groups, named.Groups...), append(core.Resources, named.Resources...)
	l.facts.Unavailable = slices.Sorted(slices.Values(named.Unavailable))
	for _, list := range l.facts.Resources {
		slices.SortStableFunc(list.APIResources, func(a, b metav1.APIResource) int {
			return strings.Compare(a.Name, b.Name)
		})
	}
	return nil
}

func (l *live) discover(ctx context.Context, path string, into *Facts) error {
	root, err := ask[discoveryRoot](ctx, l.client, call{path: path, accept: acceptDiscovery})
	if err != nil {
		return err
	}
	groups, known, stale := root.split()
	for groupVersion := range stale {
		into.Unavailable = append(into.Unavailable, groupVersion.String())
	}
	var versions []schema.GroupVersion
	for _, group := range groups {
		into.Groups = append(into.Groups, &group)
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	lists := make([]*metav1.APIResourceList, len(versions))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(parallelRequests)
	for i, groupVersion := range versions {
		if lists[i] = known[groupVersion]; lists[i] == nil {
			fetches.Go(func() (err error) {
				lists[i], err = l.discoverVersion(ctx, groupVersion)
				return err
			})
		}
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	for i, list := range lists {
		if list == nil {
			into.Unavailable = append(into.Unavailable, versions[i].String())
			continue
		}
		into.Resources = append(into.Resources, &metav1.APIResourceList{
			GroupVersion: versions[i].String(), APIResources: list.APIResources,
		})
	}
	return nil
}

func (r *discoveryRoot) split() (
	[]metav1.APIGroup, map[schema.GroupVersion]*metav1.APIResourceList, map[schema.GroupVersion]error,
) {
	if r.Kind == "APIGroupDiscoveryList" {
		list := apidiscoveryv2.APIGroupDiscoveryList{Items: r.Items}
		groups, resources, stale := discovery.SplitGroupsAndResources(list)
		return groups.Groups, resources, stale
	}
	if len(r.Versions) == 0 {
		return r.Groups, nil, nil
	}
	var core metav1.APIGroup
	for _, name := range r.Versions {
		core.Versions = append(core.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name, Version: name})
	}
	core.PreferredVersion = core.Versions[0]
	return []metav1.APIGroup{core}, nil, nil
}

// discoverVersion returns nil for an API that is dead, as opposed to a server that is busy.
func (l *live) discoverVersion(ctx context.Context, groupVersion schema.GroupVersion) (*metav1.APIResourceList, error) {
	request := call{path: groupVersionPath(groupVersion)}
	if !catalog.IsBuiltIn(groupVersion.Group) {
		list, err := ask[metav1.APIResourceList](patience{aggregatedTimeout, 1}.in(ctx), l.client, request)
		switch {
		case err == nil:
			return list, nil
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return nil, nil
		case apierrors.IsServiceUnavailable(err), errors.Is(err, errTooSlow):
			if aggregated, err := l.mayBeAggregated(ctx, groupVersion); aggregated || err != nil {
				return nil, err
			}
		}
	}
	return ask[metav1.APIResourceList](ctx, l.client, request)
}

func (l *live) mayBeAggregated(ctx context.Context, groupVersion schema.GroupVersion) (bool, error) {
	type apiService struct {
		Spec struct {
			Service *struct{} `json:"service"`
		} `json:"spec"`
	}
	path := "/apis/" + aggregatorGroup + "/v1/apiservices/" + groupVersion.Version + "." + groupVersion.Group
	service, err := optional[apiService](ctx, l.client, call{path: path})
	return service == nil || service.Spec.Service != nil, err
}

// optional is ask for what may be absent or out of reach, and is then nil.
func optional[T any](ctx context.Context, c *client, request call) (*T, error) {
	answer, err := ask[T](ctx, c, request)
	if apierrors.IsNotFound(err) || errors.Is(err, ErrUnreadable) {
		return nil, nil
	}
	return answer, err
}
