package parity

import (
	"errors"
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/storage/driver"
)

func helm4(cluster clients, c Command) error {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := config.Init(cluster, c.recordNamespace(), c.Driver); err != nil {
		return err
	}
	loaded, err := load4(c)
	if err != nil {
		return err
	}
	given, err := (*values.Options)(&c.values).MergeValues(nil)
	if err != nil {
		return err
	}
	strategy := kube.HookOnlyStrategy
	if c.wait {
		strategy = kube.StatusWatcherStrategy
	}
	if _, err := action.NewHistory(config).Run(c.Release); errors.Is(err, driver.ErrReleaseNotFound) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.CreateNamespace = c.Release, c.Namespace, c.createNamespace
		install.SkipCRDs, install.DisableHooks = c.skipCRDs, c.noHooks
		install.TakeOwnership, install.ForceReplace = c.takeOwnership, c.force
		install.ServerSideApply, install.ForceConflicts = c.serverSide != "false", c.forceConflicts
		install.WaitStrategy, install.Timeout = strategy, patience
		_, err = install.Run(loaded, given)
		return err
	} else if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Install, upgrade.Namespace, upgrade.MaxHistory = true, c.Namespace, historyMax
	upgrade.ReuseValues, upgrade.DisableHooks = c.reuse, c.noHooks
	upgrade.TakeOwnership, upgrade.ForceReplace = c.takeOwnership, c.force
	upgrade.ServerSideApply, upgrade.ForceConflicts = c.serverSide, c.forceConflicts
	upgrade.WaitStrategy, upgrade.Timeout = strategy, patience
	_, err = upgrade.Run(c.Release, loaded, given)
	return err
}

func load4(c Command) (chart.Charter, error) {
	path, err := locate(4, c)
	if err != nil {
		return nil, err
	}
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	accessor, err := chart.NewAccessor(loaded)
	if err != nil {
		return nil, err
	}
	return loaded, action.CheckDependencies(loaded, accessor.MetaDependencies())
}

func locateInRepo4(c Command) (string, error) {
	source := action.ChartPathOptions{Version: c.version, RepoURL: c.repo}
	return source.LocateChart(c.chart, &cli.EnvSettings{
		RepositoryConfig: c.repositoryConfig, RepositoryCache: c.repositoryCache, ContentCache: c.scratch,
	})
}
