// Package target reads the cluster that a chart is meant for: a live one, a snapshot or a blank one.
package target

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Kind tells the three sources apart, for what a report says of them.
type Kind int

// The kinds of target.
const (
	Blank Kind = iota
	Live
	Snapshot
)

// Facts are what is known of a target once it is open. A blank one has no version and no APIs.
// The tags and the order of the fields are part of the snapshot format.
type Facts struct {
	Kind Kind `json:"-"`
	// Description is "a blank cluster", "context prod" or "snapshot prod.json".
	Description string `json:"-"`
	// Namespace is the one that Helm would use with no -n flag.
	Namespace string       `json:"namespace"`
	Version   version.Info `json:"version"`
	// Minor is the minor that the server acts as, which it may be emulating.
	Minor int `json:"minor"`
	// ServiceCIDRs has a range for each IP family, the primary first. It is empty when unknown.
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
	// ServiceCIDRsGuessed is set when the ranges were inferred from addresses in use.
	ServiceCIDRsGuessed bool `json:"serviceCIDRsGuessed,omitempty"`
	// Unavailable lists the group versions that do not answer: those of dead aggregated APIs.
	// Reading from one gives ErrUnreadable.
	Unavailable []string `json:"unavailable,omitempty"`
	// Unannotated lists the resources from whose objects a snapshot has dropped annotations.
	Unannotated []string `json:"unannotated,omitempty"`
	// Groups and Resources are discovery, less the resources of groups that do not answer.
	Groups    []*metav1.APIGroup        `json:"groups"`
	Resources []*metav1.APIResourceList `json:"resources"`
	// Credentials are the connection's secret texts, to be kept out of every output.
	Credentials []string `json:"-"`
}

// ErrUnreadable is wrapped by an error for something that the user may not read, or that the
// snapshot does not hold. Any other error means that the target could not be asked.
var ErrUnreadable = errors.New("out of reach")

// ErrOnlyMetadata wraps ErrUnreadable. It comes with an object that exists, of which only the
// name and Helm's ownership marks are known.
var ErrOnlyMetadata = fmt.Errorf("%w: only the name is known", ErrUnreadable)

// Query selects objects. An empty Namespace means all of them.
type Query struct {
	Resource      schema.GroupVersionResource
	Namespace     string
	LabelSelector string
	// MetadataOnly says that names are enough.
	MetadataOnly bool
	// PlacementOnly says, of Nodes, that names, labels and taints are enough.
	PlacementOnly bool
}

// Target is a cluster that can only be read. It is safe for concurrent use, and its callers
// must not change what it returns.
type Target interface {
	Facts() *Facts
	// Get returns nil if the object does not exist, or its resource is not served.
	Get(
		ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
	) (*unstructured.Unstructured, error)
	// List visits each object once, in the order of namespace and name, holding one page at a time.
	List(ctx context.Context, query Query, visit func(*unstructured.Unstructured) error) error
	// Schema returns a kind's schema from the OpenAPI documents, with references resolved.
	Schema(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.JSONSchemaProps, error)
	// Rights is nil for a target that has no user.
	Rights() Rights
}

// Rights are those of a live target's user.
type Rights interface {
	// User is who the target takes the user for, or a stand-in where it is too old to say.
	User(ctx context.Context) (authenticationv1.UserInfo, error)
	// Rules lists what RBAC grants in a namespace, or with "" in the whole cluster.
	Rules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error)
	// Allows asks all of the target's authorizers.
	Allows(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error)
}
