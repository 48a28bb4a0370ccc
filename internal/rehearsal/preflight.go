package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/rerender"
)

// PreflightRequest asks which releases a move to Cluster.Minor would strand.
type PreflightRequest struct {
	Cluster plan.Cluster
	// Namespace defaults to the target's.
	Namespace     string
	AllNamespaces bool
	Policy        plan.Policy
	Rerender      Rerenderer
}

// Rerenderer runs a stored chart's templates. Its error says that they were stopped.
type Rerenderer func(context.Context, rerender.Request) (rerender.Outcome, error)

// Preflight returns a result for each release as it would fare on another minor, and a last one
// for the cluster's CRDs.
func (s *Session) Preflight(ctx context.Context, request PreflightRequest) []finding.Result {
	s.forgetSecrets()
	cluster := finding.Result{Action: "preflight"}
	results, err := s.preflight(ctx, request, &cluster)
	if err != nil {
		cluster.Error = s.cause(ctx, err).Error()
		judge.Decide(&cluster, nil, request.Policy)
	}
	results = append(results, cluster)
	for i := range results {
		s.redactor.Result(&results[i])
	}
	return results
}

func (s *Session) preflight(
	ctx context.Context, r PreflightRequest, cluster *finding.Result,
) ([]finding.Result, error) {
	from, err := s.openTarget(ctx, r.Cluster.Target)
	if err != nil {
		return nil, err
	}
	facts := from.Facts()
	if cluster.Target = facts.Description; facts.Kind == target.Blank {
		return nil, errors.New("preflight needs a cluster, and there is no kubeconfig; " +
			"pass --kubeconfig, or --snapshot with one that has --releases")
	}
	m, err := s.openMirror(ctx, s.sandboxFor(r.Cluster, from), from)
	if err != nil {
		return nil, err
	}
	if cluster.Server = m.Lease.Server(); !r.AllNamespaces {
		cluster.Namespace = cmp.Or(r.Namespace, facts.Namespace)
	}

	s.env.Progress("reading the releases")
	releases, err := readHistories(ctx, m, cluster.Namespace)
	if err != nil {
		return nil, err
	}
	var results []finding.Result
	for _, release := range releases {
		result := *cluster
		result.Release, result.Namespace = release.name, release.namespace
		judge.Decide(&result, release.judge(ctx, m, r.Rerender, &result.Objects), r.Policy)
		results = append(results, result)
	}
	var notes []rules.Draft
	if name := cluster.Namespace; len(releases) == 0 && name != "" {
		found, err := m.State.Get(ctx, mirror.Ref{Resource: mirror.Namespaces, Name: name})
		if err == nil && found == nil {
			return nil, fmt.Errorf("the cluster has no namespace %q; -A checks them all", name)
		}
		notes = append(notes,
			rules.NotChecked("namespace %s has no release; -A checks all namespaces", name).Prominently())
	}
	drafts, err := leftovers(ctx, m, &cluster.Objects)
	if err != nil {
		return nil, err
	}
	judge.Decide(cluster, append(notes, drafts...), r.Policy)
	return results, nil
}

func leftovers(ctx context.Context, m *mirror.Mirror, checked *int) (drafts []rules.Draft, _ error) {
	err := m.State.List(ctx, target.Query{Resource: crd.Resource}, func(object *unstructured.Unstructured) error {
		definition, err := crd.From(object)
		if err != nil {
			return fmt.Errorf("reading CRD %s: %w", object.GetName(), err)
		}
		if *checked++; len(crd.Leftovers(definition)) > 0 {
			drafts = append(drafts, rules.Leftovers(object, crd.Leftovers(definition)))
		}
		return nil
	})
	if errors.Is(err, target.ErrUnreadable) {
		return append(drafts, rules.NotChecked("the cluster's CRDs were not checked: the user may not list them")), nil
	}
	return drafts, err
}
