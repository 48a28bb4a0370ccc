package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/record"
)

// Preflight returns a result for each release as it would fare on another minor, and a last one
// for the cluster's CRDs.
func (s *Session) Preflight(ctx context.Context, request PreflightRequest) []finding.Result {
	s.forgetSecrets()
	cluster := finding.Result{Action: "preflight", Findings: []finding.Finding{}}
	results, err := s.preflight(ctx, request, &cluster)
	if err != nil {
		results, cluster.Error = nil, s.cause(ctx, err).Error()
	}
	results = append(results, cluster)
	for i := range results {
		finding.Sort(results[i].Findings)
		s.redactor.Result(&results[i])
	}
	return results
}

func (s *Session) preflight(ctx context.Context, request PreflightRequest, cluster *finding.Result) (results []finding.Result, _ error) {
	from, err := s.openTarget(ctx, request.Cluster.Target)
	if err != nil {
		return nil, err
	}
	facts := from.Facts()
	if cluster.Target = facts.Description; facts.Kind == target.Blank {
		return nil, errors.New("preflight needs a cluster, and there is no kubeconfig; pass --kubeconfig, or --snapshot with one that has --releases")
	}
	m, err := s.openMirror(ctx, request.Cluster, from)
	if errors.Is(err, mirror.ErrNeedsOpenAPI) {
		s.needsOpenAPI = true
		m, err = s.openMirror(ctx, request.Cluster, from)
	}
	if err != nil {
		return nil, err
	}
	if cluster.Server = s.site.server(); !request.AllNamespaces {
		cluster.Namespace = cmp.Or(request.Namespace, facts.Namespace)
	}
	s.env.Progress("reading the releases")
	releases, err := currentReleases(ctx, m, cluster.Namespace)
	if err != nil {
		return nil, err
	}
	if len(releases) == 0 && cluster.Namespace != "" {
		if namespace, err := m.Get(ctx, mirror.Ref{Resource: mirror.Namespaces, Name: cluster.Namespace}); err == nil && namespace == nil {
			return nil, fmt.Errorf("the cluster has no namespace %q; -A checks them all", cluster.Namespace)
		}
		cluster.Findings = append(cluster.Findings, rules.NotChecked("namespace %s has no release; -A checks all namespaces", cluster.Namespace).Finding)
	}
	for _, release := range releases {
		result := *cluster
		result.Release, result.Namespace = release.Name, release.Namespace
		checkRelease(m, release, &result)
		results = append(results, result)
	}
	return results, checkLeftovers(ctx, m, cluster)
}

// currentReleases returns of each release the revision that an upgrade would start from.
func currentReleases(ctx context.Context, m *mirror.Mirror, namespace string) (releases []*record.Release, _ error) {
	for _, inConfigMaps := range []bool{false, true} {
		// Only the records that can be current are kept: a cluster may have thousands.
		deployed, newest := map[string]*record.Release{}, map[string]*record.Release{}
		query := target.Query{Resource: mirror.Records(inConfigMaps), Namespace: namespace, LabelSelector: record.Selector("") + ",status!=superseded"}
		err := m.Visit(ctx, query, func(object *unstructured.Unstructured) error {
			release, err := record.Decode(object)
			if err != nil {
				return fmt.Errorf("reading %s: %w", rules.Identify(object), err)
			}
			keep := newest
			if release.Status == "deployed" {
				keep = deployed
			}
			if key := object.GetNamespace() + "/" + release.Name; keep[key] == nil || keep[key].Revision < release.Revision {
				keep[key] = release
			}
			return nil
		})
		if errors.Is(err, target.ErrUnreadable) {
			return nil, fmt.Errorf("cannot read the release records (a snapshot needs --releases, a user the right to list them): %w", err)
		} else if err != nil {
			return nil, err
		}
		maps.Copy(newest, deployed)
		for _, key := range slices.Sorted(maps.Keys(newest)) {
			if newest[key].Status != "uninstalled" {
				releases = append(releases, newest[key])
			}
		}
	}
	return releases, nil
}

func checkRelease(m *mirror.Mirror, release *record.Release, result *finding.Result) {
	documents := release.Objects()
	result.Objects, result.Findings = len(documents), []finding.Finding{}
	for _, document := range documents {
		kind := document.GroupVersionKind()
		if _, served := m.Catalog.Find(kind); served || slices.Contains(m.Facts().Unavailable, kind.GroupVersion().String()) {
			continue
		}
		replacement := ""
		if others := m.Catalog.Versions(kind.GroupKind()); len(others) > 0 {
			replacement = others[0].APIVersion()
		}
		resource, _, _ := m.Facts().ResourceFor(kind.GroupKind())
		_, servedToday := m.Facts().Serves(kind.GroupVersion().WithResource(resource.Resource))
		result.Findings = append(result.Findings, rules.Stranded(release, document, m.Sandbox.Minor(), replacement, servedToday))
	}
}

func checkLeftovers(ctx context.Context, m *mirror.Mirror, cluster *finding.Result) error {
	err := m.Visit(ctx, target.Query{Resource: mirror.CRDs}, func(object *unstructured.Unstructured) error {
		definition, err := crd.From(object)
		if err != nil {
			return fmt.Errorf("reading CRD %s: %w", object.GetName(), err)
		}
		if cluster.Objects++; len(crd.Leftovers(definition)) > 0 {
			cluster.Findings = append(cluster.Findings, rules.Leftovers(object, crd.Leftovers(definition)))
		}
		return nil
	})
	if errors.Is(err, target.ErrUnreadable) {
		cluster.Findings, err = append(cluster.Findings, rules.NotChecked("the cluster's CRDs were not checked: the user may not list them").Finding), nil
	}
	return err
}
