package catalog

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
)

// Discovery answers what .Capabilities is made of, and leaves the OpenAPI documents to the server.
func (c *Catalog) Discovery(server discovery.DiscoveryInterface) discovery.CachedDiscoveryInterface {
	return discoveryClient{server, c}
}

type discoveryClient struct {
	discovery.DiscoveryInterface
	catalog *Catalog
}

func (discoveryClient) Fresh() bool { return true }
func (discoveryClient) Invalidate() {}

func (d discoveryClient) ServerVersion() (*version.Info, error) {
	return &d.catalog.version, nil
}

func (d discoveryClient) ServerGroupsAndResources() (groups []*metav1.APIGroup, resources []*metav1.APIResourceList, _ error) {
	for _, name := range d.catalog.Groups() {
		group := d.catalog.groupResources(name)
		groups = append(groups, &group.Group)
		for _, served := range group.Group.Versions {
			resources = append(resources, &metav1.APIResourceList{
				GroupVersion: served.GroupVersion, APIResources: group.VersionedResources[served.Version],
			})
		}
	}
	// Helm puts each of these texts into .Capabilities.APIVersions as it is.
	assumed := &metav1.APIGroup{}
	for _, text := range d.catalog.assumed {
		assumed.Versions = append(assumed.Versions, metav1.GroupVersionForDiscovery{GroupVersion: text})
	}
	return append(groups, assumed), resources, nil
}

func (d discoveryClient) ServerGroups() (*metav1.APIGroupList, error) {
	list := &metav1.APIGroupList{}
	for _, name := range d.catalog.Groups() {
		list.Groups = append(list.Groups, d.catalog.groupResources(name).Group)
	}
	return list, nil
}

func (c *Catalog) groupResources(name string) *restmapper.APIGroupResources {
	versions := c.group(name)
	group := metav1.APIGroup{Name: name}
	for _, served := range byPreference(versions) {
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{
			GroupVersion: schema.GroupVersion{Group: name, Version: served}.String(), Version: served,
		})
		group.PreferredVersion = group.Versions[0]
	}
	return &restmapper.APIGroupResources{Group: group, VersionedResources: versions}
}

// Mapper maps kinds by the catalog as it is at each call.
func (c *Catalog) Mapper() meta.RESTMapper {
	return mapper{meta.NewDefaultRESTMapper(nil), c}
}

// mapper has the two methods that Helm uses. It looks at one group, where client-go's own
// would go through a thousand.
type mapper struct {
	meta.RESTMapper
	catalog *Catalog
}

func (m mapper) of(group string) meta.RESTMapper {
	return restmapper.NewDiscoveryRESTMapper([]*restmapper.APIGroupResources{m.catalog.groupResources(group)})
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	return m.of(kind.Group).RESTMapping(kind, versions...)
}

func (m mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	return m.of(kind.Group).RESTMappings(kind, versions...)
}
