// Package request turns flags and chartcheck.yaml into plans.
package request

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// Settings are what holds for every rehearsal of one command.
type Settings struct {
	// Cluster and Release are as the command line gives them. They win over Config.
	Cluster plan.Cluster
	Release plan.Release
	Config  *config.Config
	Limits  plan.Limits
	Extras  plan.Extras
	// ApplyCRDs applies crds/ by server-side apply before Helm runs.
	ApplyCRDs bool
	// Rollback and Uninstall are rehearsed after each deploy.
	Rollback, Uninstall bool
	// Explore tries the switches of each chart.
	Explore bool
	// Target picks one of Config's targets by name.
	Target string
	// StandsIn lets a cluster that flags name take the place of that one.
	StandsIn bool
	// ConnectionTo, if set, gives the part of Cluster's connection that is meant for a configured context.
	ConnectionTo func(context string) plan.Connection
	// Namespace is used when neither Release nor Config has one.
	Namespace string
	// Helm lists the majors to rehearse with.
	Helm   []int
	Strict bool
	// Ignore lists rules.
	Ignore []string
}

// Target is a cluster, with its entry in the configuration if it has one.
type Target struct {
	plan.Cluster
	Configured config.Target
}

// Clusters are those of the Targets, each once: a flag such as --kube-version can make two the same.
func (s *Settings) Clusters(fallback plan.Target) (clusters []plan.Cluster, _ error) {
	targets, err := s.Targets(fallback)
	for _, t := range targets {
		if !slices.ContainsFunc(clusters, func(c plan.Cluster) bool { return reflect.DeepEqual(c, t.Cluster) }) {
			clusters = append(clusters, t.Cluster)
		}
	}
	return clusters, err
}

// CheckOneToken keeps the token of one cluster from the others.
func (s *Settings) CheckOneToken() error {
	targets, err := s.Targets(plan.Target{Blank: true})
	contexts := sets.New[string]()
	for _, t := range targets {
		if connection := t.Target.Connection; connection.Token != "" {
			contexts.Insert(connection.Context)
		}
	}
	if len(contexts) > 1 {
		return fmt.Errorf("--kube-token would go to each of the contexts %s; choose one with --target",
			strings.Join(sets.List(contexts), ", "))
	}
	return err
}

// Targets returns those that the flags or the configuration name, or else the fallback.
func (s *Settings) Targets(fallback plan.Target) (targets []Target, _ error) {
	configured, err := s.configuredTargets()
	if err != nil {
		return nil, err
	}
	if len(configured) == 0 || s.StandsIn && s.FlagsNameTarget() {
		if s.FlagsNameTarget() {
			fallback = s.Cluster.Target
		}
		t := append(configured, config.Target{})[0]
		t.Snapshot, t.Context = "", ""
		cluster, err := s.cluster(fallback, t)
		return []Target{{cluster, t}}, err
	}
	for _, t := range configured {
		spec := s.Cluster.Target
		spec.Blank, spec.Snapshot = t.Snapshot == "" && t.Context == "", t.Snapshot
		if s.ConnectionTo != nil && t.Context != "" {
			spec.Connection = s.ConnectionTo(t.Context)
		}
		spec.Connection.Context, spec.Connection.APIServer = t.Context, ""
		cluster, err := s.cluster(spec, t)
		if err != nil {
			return nil, err
		}
		targets = append(targets, Target{cluster, t})
	}
	return targets, nil
}

func (s *Settings) configuredTargets() ([]config.Target, error) {
	if s.Target == "" {
		if s.FlagsNameTarget() {
			return nil, nil
		}
		return s.Config.Targets, nil
	}
	names := s.Config.TargetNames()
	for _, t := range s.Config.Targets {
		if t.Name == s.Target {
			return []config.Target{t}, nil
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("--target %s needs a target of that name in %s", s.Target,
			cmp.Or(s.Config.Path, config.FileName))
	}
	return nil, fmt.Errorf("%s has no target %q; %s", s.Config.Path, s.Target,
		suggest.Advice(s.Target, names, "it has "+strings.Join(names, ", ")))
}

// FlagsNameTarget takes --kubeconfig alone as the place of the configured contexts, if there are any.
func (s *Settings) FlagsNameTarget() bool {
	spec := s.Cluster.Target
	hasContexts := slices.ContainsFunc(s.Config.Targets, func(t config.Target) bool { return t.Context != "" })
	return spec.Blank || spec.Snapshot != "" || spec.Connection.Context != "" || spec.Connection.APIServer != "" ||
		spec.Connection.Kubeconfig != "" && !hasContexts
}

func (s *Settings) cluster(spec plan.Target, t config.Target) (_ plan.Cluster, err error) {
	cluster := s.Cluster
	if cluster.Target = spec; spec.Blank || spec.Snapshot != "" {
		cluster.Target.Connection = plan.Connection{}
	}
	cluster.CRDs = slices.Concat(s.Config.CRDs, t.CRDs, cluster.CRDs)
	cluster.PodSecurity = cmp.Or(cluster.PodSecurity, t.PodSecurity, s.Config.PodSecurity)
	cluster.Rights = cmp.Or(cluster.Rights, t.Rights, s.Config.Rights)
	if cluster.Minor == 0 && t.KubeVersion != "" {
		if cluster.Minor, cluster.GitVersion, err = plan.ParseKubeVersion(t.KubeVersion); err != nil {
			return cluster, fmt.Errorf("%s: kubeVersion cannot be %q: %w", s.Config.Path, t.KubeVersion, err)
		}
	}
	return cluster, nil
}
