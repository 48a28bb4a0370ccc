package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Staged is a sandbox that other programs may use until the session is closed.
type Staged struct {
	Config      *rest.Config
	Namespace   string
	Description string
	// Notes say what it lacks of the target or the chart.
	Notes []string
	// Done is closed if the sandbox ends.
	Done <-chan struct{}
}

// Stage starts a sandbox with the target's state and the chart's crds/. As nothing is known of
// what will be asked of it, it gets all that a snapshot holds.
func (s *Session) Stage(ctx context.Context, request StageRequest) (*Staged, error) {
	staged, err := s.stage(ctx, request)
	if err != nil {
		return nil, errors.New(s.redactor.Text(s.cause(ctx, err).Error()))
	}
	return staged, nil
}

func (s *Session) stage(ctx context.Context, request StageRequest) (*Staged, error) {
	helm, err := s.helm(3)
	if err != nil {
		return nil, err
	}
	var crds []*render.Object
	if request.Chart != nil {
		chart, err := helm.Load(ctx, request.Chart.Source, request.Chart.Values, s.debug())
		if err == nil {
			request.Release = cmp.Or(request.Release, releaseName(chart.Name))
			crds, err = helm.CRDs(chart)
		}
		if err != nil {
			return nil, err
		}
	}
	assumed, err := readAssumed(ctx, helm, request.Cluster)
	if err != nil {
		return nil, err
	}
	from, err := s.openTarget(ctx, request.Cluster.Target)
	if err != nil {
		return nil, err
	}
	staged := &Staged{Namespace: cmp.Or(request.Namespace, from.Facts().Namespace), Description: from.Facts().Description}
	m, err := s.startWhole(ctx, request, from, staged)
	if err != nil {
		return nil, err
	}
	if err := m.Assume(ctx, assumed, staged.Namespace); err != nil {
		return nil, err
	}
	if from.Facts().Kind == target.Blank {
		if err := m.SupplyNamespace(ctx, staged.Namespace); err != nil {
			return nil, err
		}
	}
	if err := installCRDs(ctx, m, crds, staged); err != nil {
		return nil, err
	}
	staged.Config, staged.Done = m.Sandbox.Config(), m.Sandbox.Done()
	return staged, m.Publish(ctx)
}

func (s *Session) startWhole(ctx context.Context, request StageRequest, from *openTarget, staged *Staged) (*mirror.Mirror, error) {
	s.needsOpenAPI = true
	options, err := s.chooseServer(ctx, request.Cluster, from.Facts())
	if err != nil {
		return nil, err
	}
	if options.Binary == "" {
		reported := kubeVersion(request.Cluster, from.Facts(), sandbox.EmbeddedVersion(options.Minor), options.Minor)
		options.Version = &reported
	}
	err = s.startSite(ctx, request.Cluster, options, func(ctx context.Context) ([]sandbox.Object, error) {
		if from.Facts().Kind == target.Blank {
			return nil, nil
		}
		saved, err := target.Capture(ctx, from.Target, target.CaptureOptions{
			Namespace: staged.Namespace, Releases: request.Release != "", Release: request.Release, SkipNames: true,
		})
		if err != nil {
			return nil, err
		}
		staged.Notes = saved.Gaps()
		return mirror.Whole(saved)
	})
	if err != nil {
		return nil, err
	}
	return s.site.Open(ctx, s.view(request.Cluster, from, &mirror.Base{}))
}

// installCRDs keeps a CRD that the cluster has, as Helm does.
func installCRDs(ctx context.Context, m *mirror.Mirror, crds []*render.Object, staged *Staged) error {
	for _, object := range crds {
		if object.Stated.GetKind() != "CustomResourceDefinition" {
			continue
		}
		existing, err := m.CRD(ctx, object.Stated.GetName())
		if err != nil {
			return err
		} else if existing != nil {
			continue
		}
		step, err := m.WriteCRD(ctx, mirror.Apply, object)
		if err != nil {
			return err
		} else if step.Err != nil {
			staged.Notes = append(staged.Notes, fmt.Sprintf("the server refused %s of %s: %s", object.Stated.GetName(), object.Template, step.Err))
		}
	}
	return nil
}
