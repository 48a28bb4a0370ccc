package parity

import (
	"context"
	"errors"
	"io"

	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/render"
)

// render deploys through chartcheck's package of that name, to show the hooks and the release
// record, which no report has. Nothing else here uses that package.
func (c *Cluster) render(ctx context.Context, major int, command Command) (*Outcome, error) {
	helm, err := render.New(major)
	if err != nil {
		return nil, err
	}
	path, err := locate(major, command)
	if err != nil {
		return nil, err
	}
	given := command.values
	chart, err := helm.Load(ctx, render.Source{Ref: path}, render.Values{
		Files: given.ValueFiles, Set: given.Values, SetString: given.StringValues,
		SetFile: given.FileValues, SetJSON: given.JSONValues, SetLiteral: given.LiteralValues,
	}, io.Discard)
	if err != nil {
		return nil, err
	}
	return c.observe(ctx, command, func(config *rest.Config) error {
		fieldManager.Lock()
		defer fieldManager.Unlock()
		cluster := render.Cluster{Config: config, ValidatesFields: c.Minor() >= 25}
		run, err := helm.Deploy(ctx, cluster, chart, renderOptions(command))
		if err != nil {
			return err
		}
		for _, step := range run.Steps {
			err = errors.Join(err, step.Err)
		}
		return errors.Join(err, run.Err)
	})
}

func renderOptions(c Command) render.Options {
	return render.Options{
		Release: c.Release, Namespace: c.Namespace, StorageNamespace: c.storageNamespace,
		ConfigMapDriver: c.Driver == "configmap", MaxHistory: historyMax, ReuseValues: c.reuse,
		CreateNamespace: c.createNamespace, SkipCRDs: c.skipCRDs, NoHooks: c.noHooks, Wait: c.wait,
		TakeOwnership: c.takeOwnership, Force: c.force, ServerSide: c.serverSide, ForceConflicts: c.forceConflicts,
		PostRenderer: c.postRenderer, PostRendererArgs: c.postRendererArgs,
	}
}
