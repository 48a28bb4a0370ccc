package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/serverstore"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/sandbox"
)

const (
	oldestMinor = 22
	// mutatingPolicyMinor is the first that has mutating admission policies switched on.
	mutatingPolicyMinor = 36
)

// site is a running sandbox, and what it was started with.
type site struct {
	*mirror.Site
	options sandbox.Options
	base    *mirror.Base
}

func (s *site) server() finding.Server {
	source := "emulated"
	if _, newest := sandbox.EmbeddedMinors(); s.options.Binary != "" {
		source = "stock"
	} else if s.Sandbox.Minor() == newest {
		source = "embedded"
	}
	return finding.Server{Version: fmt.Sprintf("1.%d", s.Sandbox.Minor()), Source: source}
}

// chooseServer never falls back to another version than the one that is wanted.
func (s *Session) chooseServer(ctx context.Context, cluster Cluster, facts *target.Facts) (options sandbox.Options, err error) {
	oldest, newest := sandbox.EmbeddedMinors()
	options = sandbox.Options{
		Minor: cmp.Or(cluster.Minor, facts.Minor, newest), Binary: cluster.ServerBinary, Program: s.env.Program, Log: s.debug(),
		ServiceCIDRs: facts.ServiceCIDRs, NodePorts: cluster.NodePorts, PodSecurity: cluster.PodSecurity, OpenAPI: s.needsOpenAPI,
	}
	if options.Binary == "" && options.Minor < oldestMinor {
		return options, fmt.Errorf("chartcheck needs Kubernetes 1.%d or newer, not 1.%d; --kube-version rehearses on a later one", oldestMinor, options.Minor)
	}
	if options.Binary == "" && (cluster.Exact || options.Minor < oldest || options.Minor > newest) {
		store := serverstore.Store{Mirror: cluster.ServerMirror, Progress: s.env.Progress}
		if options.Binary, err = store.Find(ctx, options.Minor); err != nil {
			return options, err
		}
	}
	_, hasBetaPolicies := facts.Serves(admissionv1beta1.SchemeGroupVersion.WithResource("mutatingadmissionpolicies"))
	if hasBetaPolicies && options.Minor < mutatingPolicyMinor {
		options.Flags = map[string]string{
			"runtime-config": admissionv1beta1.SchemeGroupVersion.String() + "=true", "feature-gates": "MutatingAdmissionPolicy=true",
		}
		if options.Binary == "" {
			options.Flags["emulation-forward-compatible"] = "true"
		}
	}
	return options, nil
}

// openSite keeps the running sandbox if it can stand in for this target, and otherwise starts one.
func (s *Session) openSite(ctx context.Context, cluster Cluster, from *openTarget) (*site, error) {
	options, err := s.chooseServer(ctx, cluster, from.Facts())
	if err != nil {
		return nil, err
	}
	if s.site != nil && s.site.Reusable() && reflect.DeepEqual(s.site.options, options) {
		base, err := from.readBase(ctx)
		if err != nil || base.Equal(s.site.base) {
			return s.site, err
		}
	}
	err = s.startSite(ctx, cluster, options, func(ctx context.Context) ([]sandbox.Object, error) {
		base, err := from.readBase(ctx)
		if err != nil {
			return nil, err
		}
		return base.Objects(), nil
	})
	if err != nil {
		return nil, err
	}
	s.site.base = from.base
	return s.site, nil
}

func (s *Session) startSite(ctx context.Context, cluster Cluster, options sandbox.Options, seed func(context.Context) ([]sandbox.Object, error)) error {
	if err := s.Close(); err != nil {
		return err
	}
	s.env.Progress("starting the sandbox")
	seeded := options
	seeded.Seed = seed
	box, err := sandbox.Start(ctx, seeded)
	if err != nil {
		return err
	}
	if cluster.Minor != 0 && cluster.Minor != box.Minor() {
		return errors.Join(fmt.Errorf("%s is Kubernetes 1.%d, but 1.%d was asked for", options.Binary, box.Minor(), cluster.Minor), box.Stop())
	}
	started, err := mirror.NewSite(box, options.OpenAPI || options.Binary != "")
	if err != nil {
		return errors.Join(err, box.Stop())
	}
	s.site = &site{Site: started, options: options}
	return nil
}

// kubeVersion is what Helm would be told: the target's own words, or after a move to another
// minor that minor with the target's vendor suffix, on which a chart's kubeVersion can fail.
func kubeVersion(cluster Cluster, facts *target.Facts, server version.Info, minor int) version.Info {
	if facts.Minor == minor {
		server = facts.Version
	} else if _, suffix, found := strings.Cut(facts.Version.GitVersion, "-"); found {
		server.GitVersion += "-" + suffix
	}
	server.GitVersion = cmp.Or(cluster.GitVersion, server.GitVersion)
	return server
}

// openMirror returns a new mirror of the target.
func (s *Session) openMirror(ctx context.Context, cluster Cluster, from *openTarget) (*mirror.Mirror, error) {
	place, err := s.openSite(ctx, cluster, from)
	if err != nil {
		return nil, err
	}
	return place.Open(ctx, s.view(cluster, from, from.base))
}

func (s *Session) view(cluster Cluster, from *openTarget, base *mirror.Base) mirror.View {
	box := s.site.Sandbox
	return mirror.View{
		Target: from.Target, Base: base, APIVersions: cluster.APIVersions, Redactor: s.redactor,
		Version: kubeVersion(cluster, from.Facts(), box.Version(), box.Minor()),
	}
}
