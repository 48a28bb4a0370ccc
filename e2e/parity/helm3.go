package parity

import (
	"errors"
	"io"
	"path/filepath"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/storage/driver"
)

func helm3(cluster clients, c Command) error {
	config := &action.Configuration{}
	if err := config.Init(cluster, c.recordNamespace(), c.Driver, func(string, ...any) {}); err != nil {
		return err
	}
	loaded, err := load3(c)
	if err != nil {
		return err
	}
	given, err := (*values.Options)(&c.values).MergeValues(nil)
	if err != nil {
		return err
	}
	var postRenderer postrender.PostRenderer
	if c.postRenderer != "" {
		if postRenderer, err = postrender.NewExec(c.postRenderer, c.postRendererArgs...); err != nil {
			return err
		}
	}
	if _, err := action.NewHistory(config).Run(c.Release); errors.Is(err, driver.ErrReleaseNotFound) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.CreateNamespace = c.Release, c.Namespace, c.createNamespace
		install.SkipCRDs, install.DisableHooks, install.PostRenderer = c.skipCRDs, c.noHooks, postRenderer
		install.TakeOwnership, install.Force = c.takeOwnership, c.force
		install.Wait, install.Timeout = c.wait, patience
		_, err = install.Run(loaded, given)
		return err
	} else if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Install, upgrade.Namespace, upgrade.MaxHistory = true, c.Namespace, historyMax
	upgrade.ReuseValues, upgrade.DisableHooks, upgrade.PostRenderer = c.reuse, c.noHooks, postRenderer
	upgrade.TakeOwnership, upgrade.Force = c.takeOwnership, c.force
	upgrade.Wait, upgrade.Timeout = c.wait, patience
	_, err = upgrade.Run(c.Release, loaded, given)
	return err
}

func load3(c Command) (*chart.Chart, error) {
	path, err := locate(3, c)
	if err != nil {
		return nil, err
	}
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	return loaded, action.CheckDependencies(loaded, loaded.Metadata.Dependencies)
}

// locate downloads a chart that is not local. The majors differ only in what --repo means.
func locate(major int, c Command) (string, error) {
	if major == 4 && c.repo != "" {
		return locateInRepo4(c)
	}
	options := []registry.ClientOption{
		registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(filepath.Join(c.scratch, "registry.json")),
	}
	if c.plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return "", err
	}
	source := action.NewInstall(&action.Configuration{RegistryClient: client})
	source.Version, source.RepoURL, source.PlainHTTP = c.version, c.repo, c.plainHTTP
	return source.LocateChart(c.chart, &cli.EnvSettings{
		RepositoryConfig: c.repositoryConfig, RepositoryCache: c.repositoryCache,
	})
}
