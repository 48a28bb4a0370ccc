package access

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
)

// discoveryClient answers what .Capabilities is made of, and leaves the OpenAPI documents to the server.
type discoveryClient struct {
	discovery.DiscoveryInterface
	mirror *mirror.Mirror
}

func (discoveryClient) Fresh() bool { return true }
func (discoveryClient) Invalidate() {}

func (d discoveryClient) ServerVersion() (*version.Info, error) {
	return &d.mirror.Lease.Version, nil
}

func (d discoveryClient) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	var groups []*metav1.APIGroup
	var resources []*metav1.APIResourceList
	apis := d.mirror.CRDs.APIs()
	for _, name := range apis.Groups() {
		group := groupResources(apis, name)
		groups = append(groups, &group.Group)
		for _, served := range group.Group.Versions {
			resources = append(resources, &metav1.APIResourceList{
				GroupVersion: served.GroupVersion, APIResources: group.VersionedResources[served.Version],
			})
		}
	}
	// Helm puts each of these texts into .Capabilities.APIVersions as it is.
	assumed := &metav1.APIGroup{}
	for _, text := range apis.Assumed {
		assumed.Versions = append(assumed.Versions, metav1.GroupVersionForDiscovery{GroupVersion: text})
	}
	return append(groups, assumed), resources, nil
}

func (d discoveryClient) ServerGroups() (*metav1.APIGroupList, error) {
	list, apis := &metav1.APIGroupList{}, d.mirror.CRDs.APIs()
	for _, name := range apis.Groups() {
		list.Groups = append(list.Groups, groupResources(apis, name).Group)
	}
	return list, nil
}

func groupResources(apis catalog.Catalog, name string) *restmapper.APIGroupResources {
	group := metav1.APIGroup{Name: name}
	for _, served := range apis.Preferred(name) {
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{
			GroupVersion: schema.GroupVersion{Group: name, Version: served}.String(), Version: served,
		})
		group.PreferredVersion = group.Versions[0]
	}
	return &restmapper.APIGroupResources{Group: group, VersionedResources: apis.Served[name]}
}

// mapper has the two methods that Helm uses. It looks at one group, where client-go's own
// would go through a thousand.
type mapper struct {
	meta.RESTMapper
	mirror *mirror.Mirror
}

func (m mapper) of(group string) meta.RESTMapper {
	served := groupResources(m.mirror.CRDs.APIs(), group)
	return restmapper.NewDiscoveryRESTMapper([]*restmapper.APIGroupResources{served})
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	return m.of(kind.Group).RESTMapping(kind, versions...)
}

func (m mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	return m.of(kind.Group).RESTMappings(kind, versions...)
}
