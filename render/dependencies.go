package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/repo"
)

// MissingDependencies reports whether the chart in a folder lacks a subchart that it declares.
func MissingDependencies(dir string) bool {
	_, lacksSome := loadIfIncomplete(dir)
	return lacksSome
}

func loadIfIncomplete(dir string) (*chart.Chart, bool) {
	loaded, err := loader.LoadDir(dir)
	return loaded, err == nil && action.CheckDependencies(loaded, loaded.Metadata.Dependencies) != nil
}

// BuildDependencies fetches a chart's missing subcharts into its folder, at the versions in its
// lock file. Their repositories need not have been added with "helm repo add".
func BuildDependencies(ctx context.Context, dir string, source Source, log io.Writer) error {
	return Mirror(nil).BuildDependencies(ctx, dir, source, log)
}

// BuildDependencies is the function of that name, but for the subcharts that the mirror has.
func (m Mirror) BuildDependencies(ctx context.Context, dir string, source Source, log io.Writer) error {
	parent, lacksSome := loadIfIncomplete(dir)
	if !lacksSome {
		return nil
	}
	private, err := os.MkdirTemp(dir, ".repositories-")
	if err != nil {
		return fmt.Errorf("building dependencies: %w", err)
	}
	defer func() { _ = os.RemoveAll(private) }()
	contents, err := m.dependenciesOf(parent, private)
	if err == nil {
		source, err = withRepositoriesOf(parent, source, private)
	}
	if err != nil {
		return fmt.Errorf("building dependencies: %w", err)
	}
	return manageDependencies(ctx, dir, source, cmp.Or(log, io.Discard), func(manager *downloader.Manager) error {
		manager.Getters = contents.ahead(manager.Getters)
		return manager.Build()
	})
}

// withRepositoriesOf lists the chart's repositories, and no others, in a private file and cache.
// Those that the user has added keep their names and credentials.
func withRepositoriesOf(parent *chart.Chart, source Source, private string) (Source, error) {
	added, _ := repo.LoadFile(helm3{}.settings(source).RepositoryConfig) // empty when there is no file
	needed := repo.NewFile()
	for i, dependency := range parent.Metadata.Dependencies {
		address := strings.TrimSuffix(dependency.Repository, "/")
		var entry *repo.Entry
		if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
			entry = &repo.Entry{Name: fmt.Sprintf("chartcheck-%d", i), URL: address}
		}
		for _, known := range append(needed.Repositories, added.Repositories...) {
			if strings.TrimSuffix(known.URL, "/") == address || address == "@"+known.Name ||
				address == "alias:"+known.Name {
				entry = known
			}
		}
		if entry != nil {
			needed.Update(entry)
		}
	}
	source.RepositoryConfig, source.RepositoryCache = private+"/repositories.yaml", private
	return source, needed.WriteFile(source.RepositoryConfig, 0o600)
}

func updateDependencies(ctx context.Context, dir string, source Source, log io.Writer) error {
	return manageDependencies(ctx, dir, source, log, (*downloader.Manager).Update)
}

func manageDependencies(
	ctx context.Context, dir string, source Source, log io.Writer, work func(*downloader.Manager) error,
) error {
	client, err := helm3{}.registryClient(source, log)
	if err != nil {
		return fmt.Errorf("making a registry client: %w", err)
	}
	settings := helm3{}.settings(source)
	_, err = interruptible(ctx, func() (struct{}, error) {
		return struct{}{}, work(&downloader.Manager{
			Out: log, ChartPath: dir, Keyring: source.Keyring, RegistryClient: client,
			Getters:          append(getter.All(settings), pluginsOfHelm4(dir, source)...),
			RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
		})
	})
	if err != nil {
		return fmt.Errorf("fetching the chart's dependencies: %w", err)
	}
	return nil
}

// pluginsOfHelm4 lets Helm 3's code, which fetches dependencies for both majors, use a plugin in the newer format.
func pluginsOfHelm4(dir string, source Source) (providers getter.Providers) {
	metadata, err := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml"))
	for i := 0; err == nil && i < len(metadata.Dependencies); i++ {
		providers = append(providers, pluginOfHelm4(source, metadata.Dependencies[i].Repository)...)
	}
	return providers
}

func pluginOfHelm4(source Source, address string) getter.Providers {
	scheme := schemeOf(address)
	remote := helm4{}.downloader(source, scheme)
	if remote == nil {
		return nil
	}
	return getter.Providers{{
		Schemes: []string{scheme}, New: func(...getter.Option) (getter.Getter, error) { return plugin(remote), nil },
	}}
}

type plugin download

func (p plugin) Get(address string, _ ...getter.Option) (*bytes.Buffer, error) {
	data, err := p(address)
	return bytes.NewBuffer(data), err
}
