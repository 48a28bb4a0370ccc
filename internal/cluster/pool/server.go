package pool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/chartcheck/chartcheck/internal/cluster/serverstore"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/sandbox"
)

const (
	oldestMinor = 22
	// mutatingPolicyMinor is the first that has mutating admission policies switched on.
	mutatingPolicyMinor = 36
	// usualServiceRange is a blank cluster's, so a target that has it can share that one's sandbox.
	usualServiceRange = "10.96.0.0/12"
)

// chooseServer never falls back to another version than the one that is wanted.
func (p *Pool) chooseServer(ctx context.Context, need Need) (options sandbox.Options, err error) {
	cluster, facts := need.Cluster, need.Facts
	oldest, newest := sandbox.EmbeddedMinors()
	options = sandbox.Options{
		Minor: cmp.Or(cluster.Minor, facts.Minor, newest), Binary: cluster.ServerBinary, Program: p.Program,
		ServiceCIDRs: facts.ServiceCIDRs, NodePorts: cluster.NodePorts, PodSecurity: cluster.PodSecurity,
		OpenAPI: need.Public, EstablishCRDs: !need.Public,
	}
	if len(cluster.ServiceCIDRs) > 0 {
		options.ServiceCIDRs = cluster.ServiceCIDRs
	}
	if slices.Equal(options.ServiceCIDRs, []string{usualServiceRange}) {
		options.ServiceCIDRs = nil
	}
	if options.Binary == "" && options.Minor < oldestMinor {
		return options, fmt.Errorf("chartcheck needs Kubernetes 1.%d or newer, not 1.%d; "+
			"--kube-version rehearses on a later one", oldestMinor, options.Minor)
	}
	if options.Binary == "" && (cluster.Exact || options.Minor < oldest || options.Minor > newest) {
		store := serverstore.Store{Mirror: cluster.ServerMirror, Progress: need.Progress}
		if options.Binary, err = store.Find(ctx, options.Minor); err != nil {
			return options, err
		}
	}
	if options.Binary == "" && need.Public {
		options.Version = new(kubeVersion(need, sandbox.EmbeddedVersion(options.Minor), options.Minor))
	}
	beta := admissionv1beta1.SchemeGroupVersion
	_, hasBetaPolicies := facts.Serves(beta.WithResource("mutatingadmissionpolicies"))
	if hasBetaPolicies && options.Minor < mutatingPolicyMinor {
		options.Flags = map[string]string{
			"runtime-config": beta.String() + "=true", "feature-gates": "MutatingAdmissionPolicy=true",
		}
		if options.Binary == "" {
			options.Flags["emulation-forward-compatible"] = "true"
		}
	}
	return options, nil
}

// kubeVersion is what Helm would be told: the target's own words, or after a move to another
// minor that minor with the target's vendor suffix, on which a chart's kubeVersion can fail.
func kubeVersion(need Need, server version.Info, minor int) version.Info {
	if need.Facts.Minor == minor {
		server = need.Facts.Version
	} else if _, suffix, found := strings.Cut(need.Facts.Version.GitVersion, "-"); found {
		server.GitVersion += "-" + suffix
	}
	server.GitVersion = cmp.Or(need.Cluster.GitVersion, server.GitVersion)
	return server
}

// IsEmulated is true of the embedded server when it acts as an older version.
func (l *Lease) IsEmulated() bool {
	_, newest := sandbox.EmbeddedMinors()
	return l.site.options.Binary == "" && l.Minor() != newest
}

// Server says which kube-apiserver judges.
func (l *Lease) Server() finding.Server {
	source := "embedded"
	if l.site.options.Binary != "" {
		source = "stock"
	} else if l.IsEmulated() {
		source = "emulated"
	}
	return finding.Server{Version: fmt.Sprintf("1.%d", l.Minor()), Source: source}
}

// ServesItself reports whether the resource is built into the sandbox's server.
func (l *Lease) ServesItself(resource schema.GroupVersionResource) bool {
	return l.site.own.Serves(resource)
}

// APIs are the target's, with Kubernetes' own taken from the sandbox when the target is blank, or
// is rehearsed at another version than it has.
func (l *Lease) APIs(facts *target.Facts) catalog.Catalog {
	apis := catalog.New(facts.Groups, facts.Resources)
	if facts.Minor != l.Minor() {
		maps.DeleteFunc(apis.Served, func(group string, _ map[string][]metav1.APIResource) bool {
			return catalog.IsBuiltIn(group)
		})
		maps.Copy(apis.Served, l.site.own.Served)
	}
	return apis
}
