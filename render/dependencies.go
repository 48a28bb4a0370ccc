package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/chartcheck/chartcheck/internal/support/abandon"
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

// OutdatedDependencies names the subcharts that a chart's folder holds, but not at the version
// that it asks for or has locked. Helm deploys them as they are.
func OutdatedDependencies(dir string) (outdated []string) {
	if _, err := os.Stat(filepath.Join(dir, "charts")); err != nil {
		return nil
	}
	parent, err := loader.LoadDir(dir)
	if err != nil {
		return nil
	}
	wanted := parent.Metadata.Dependencies
	if parent.Lock != nil {
		wanted = slices.Concat(wanted, parent.Lock.Dependencies)
	}
	for _, dependency := range wanted {
		fits := func(sub *chart.Chart) bool {
			return sub.Name() == dependency.Name &&
				chartutil.IsCompatibleRange(dependency.Version, sub.Metadata.Version)
		}
		if dependency.Version != "" && !slices.ContainsFunc(parent.Dependencies(), fits) {
			outdated = append(outdated, dependency.Name+" "+dependency.Version)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(outdated)))
}

// BuildDependencies fetches a chart's missing subcharts into its folder, at the versions in its
// lock file. Their repositories need not have been added with "helm repo add".
func BuildDependencies(ctx context.Context, dir string, source Source, log io.Writer) error {
	source.DependencyUpdate = false
	return Mirror(nil).BuildDependencies(ctx, dir, source, log)
}

// BuildDependencies is the function of that name, but for the subcharts that the mirror has. With
// DependencyUpdate it passes over the lock file, as Helm does.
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
	contents, err := m.dependenciesOf(parent, source, private)
	if err == nil {
		source, err = withRepositoriesOf(parent, source, private)
	}
	if err != nil {
		return fmt.Errorf("building dependencies: %w", err)
	}
	return manageDependencies(ctx, dir, source, cmp.Or(log, io.Discard), func(manager *downloader.Manager) error {
		manager.Getters = contents.ahead(manager.Getters)
		if source.DependencyUpdate {
			return manager.Update()
		}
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
	out := &indexFailures{log: log}
	_, err = abandon.OnEnd(ctx, func() (struct{}, error) {
		return struct{}{}, work(&downloader.Manager{
			Out: out, ChartPath: dir, Keyring: source.Keyring, RegistryClient: client,
			Getters:          append(getter.All(settings), pluginsOfHelm4(dir, source)...),
			RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
		})
	})
	if cause := out.first.Load(); err != nil && cause != nil && ctx.Err() == nil {
		return fmt.Errorf("fetching %s: cannot read the repository %s: %s",
			dependenciesFrom(dir, cause.address), cause.address, cause.text)
	} else if err != nil {
		return fmt.Errorf("fetching the chart's dependencies: %w", err)
	}
	return nil
}

func dependenciesFrom(dir, address string) string {
	var names []string
	if parent, err := loader.LoadDir(dir); err == nil {
		for _, dependency := range parent.Metadata.Dependencies {
			if strings.TrimSuffix(dependency.Repository, "/") == strings.TrimSuffix(address, "/") {
				names = append(names, strings.TrimSpace(dependency.Name+" "+dependency.Version))
			}
		}
	}
	return cmp.Or(strings.Join(names, ", "), "the chart's dependencies")
}

var indexFailure = regexp.MustCompile(`Unable to get an update from .* chart repository \((.*)\):\s+(.*)`)

// indexFailures finds in Helm's log why a repository could not be read. Its error only says that no index is cached.
type indexFailures struct {
	log   io.Writer
	first atomic.Pointer[unreadRepository]
}

type unreadRepository struct{ address, text string }

func (f *indexFailures) Write(message []byte) (int, error) {
	if match := indexFailure.FindStringSubmatch(string(message)); match != nil {
		f.first.CompareAndSwap(nil, &unreadRepository{match[1], match[2]})
	}
	return f.log.Write(message)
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
