package render

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"
)

// Both majors find a chart in the same places, so Helm 3's code fetches for both.

func (s Source) settings() *cli.EnvSettings {
	settings := cli.New()
	settings.RegistryConfig = cmp.Or(s.RegistryConfig, settings.RegistryConfig)
	settings.RepositoryConfig = cmp.Or(s.RepositoryConfig, settings.RepositoryConfig)
	settings.RepositoryCache = cmp.Or(s.RepositoryCache, settings.RepositoryCache)
	return settings
}

func (s Source) registryClient(log io.Writer) (*registry.Client, error) {
	options := []registry.ClientOption{
		registry.ClientOptWriter(log), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(s.settings().RegistryConfig), registry.ClientOptBasicAuth(s.Username, s.Password),
	}
	if s.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	secured, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	if secured != nil {
		options = append(options, registry.ClientOptHTTPClient(&http.Client{
			Transport: &http.Transport{TLSClientConfig: secured, Proxy: http.ProxyFromEnvironment},
		}))
	}
	return registry.NewClient(options...)
}

func (s Source) tlsConfig() (*tls.Config, error) {
	config := transport.TLSConfig{CertFile: s.CertFile, KeyFile: s.KeyFile, Insecure: s.InsecureSkipTLSVerify}
	if !s.InsecureSkipTLSVerify {
		config.CAFile = s.CAFile
	}
	return transport.TLSConfigFor(&transport.Config{TLS: config})
}

// fetch returns the chart's path on this machine.
func fetch(source Source, log io.Writer) (string, error) {
	install := action.NewInstall(&action.Configuration{})
	install.ChartPathOptions = action.ChartPathOptions{
		Version: source.Version, RepoURL: source.Repo, Username: source.Username, Password: source.Password,
		PassCredentialsAll: source.PassCredentials, CertFile: source.CertFile, KeyFile: source.KeyFile, CaFile: source.CAFile,
		InsecureSkipTLSverify: source.InsecureSkipTLSVerify, PlainHTTP: source.PlainHTTP, Verify: source.Verify, Keyring: source.Keyring,
	}
	if source.Version == "" && source.Devel {
		install.Version = ">0.0.0-0"
	}
	if registry.IsOCI(source.Ref) || source.Repo != "" || !exists(source.Ref) {
		client, err := source.registryClient(log)
		if err != nil {
			return "", fmt.Errorf("making a registry client: %w", err)
		}
		install.SetRegistryClient(client)
	}
	path, err := install.LocateChart(source.Ref, source.settings())
	if err != nil {
		return "", fmt.Errorf("cannot get the chart %s (give a folder, an archive, repo/name, a URL or oci://): %w", source.Ref, err)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readValueFiles reads each file once, as one may be a pipe.
func readValueFiles(source Source, values Values) ([]File, error) {
	files := make([]File, len(values.Files))
	for i, name := range values.Files {
		data, err := readValueFile(source, name, values.Stdin)
		if err != nil {
			return nil, fmt.Errorf("reading the values file: %w", err)
		}
		files[i] = File{Name: name, Data: data}
	}
	return files, nil
}

func readValueFile(source Source, name string, stdin []byte) ([]byte, error) {
	if strings.TrimSpace(name) == "-" {
		return stdin, nil
	}
	if address, err := url.Parse(name); err == nil && address.Scheme != "" {
		if remote, err := getter.All(source.settings()).ByScheme(address.Scheme); err == nil {
			data, err := remote.Get(name, getter.WithURL(name))
			if err != nil {
				return nil, err
			}
			return data.Bytes(), nil
		}
	}
	return os.ReadFile(name)
}

// readFiles hands files that are already read to Helm's own merging, as URLs of this scheme.
type readFiles []File

const readScheme = "chartcheck-read"

func (f readFiles) urls() []string {
	urls := make([]string, len(f))
	for i := range f {
		urls[i] = fmt.Sprintf("%s:%d", readScheme, i)
	}
	return urls
}

func (f readFiles) get(address string) (*bytes.Buffer, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(address, readScheme+":"))
	if err != nil || index < 0 || index >= len(f) {
		return nil, fmt.Errorf("no such file: %s", address)
	}
	return bytes.NewBuffer(f[index].Data), nil
}

// named puts the files' own names into an error.
func (f readFiles) named(err error) error {
	for i, address := range f.urls() {
		if err != nil && strings.Contains(err.Error(), address+":") {
			return renamedError{err, strings.Replace(err.Error(), address, f[i].Name, 1)}
		}
	}
	return err
}

type renamedError struct {
	cause error
	text  string
}

func (e renamedError) Error() string { return e.text }
func (e renamedError) Unwrap() error { return e.cause }

// MissingDependencies reports whether the chart in a folder lacks a subchart that it declares.
func MissingDependencies(dir string) bool {
	chart, err := loader.LoadDir(dir)
	return err == nil && action.CheckDependencies(chart, chart.Metadata.Dependencies) != nil
}

// BuildDependencies fetches a chart's missing subcharts into its folder, at the versions in its
// lock file. Their repositories need not have been added with "helm repo add".
func BuildDependencies(ctx context.Context, dir string, source Source, log io.Writer) error {
	if !MissingDependencies(dir) {
		return nil
	}
	private, err := os.MkdirTemp(dir, ".repositories-")
	if err != nil {
		return fmt.Errorf("building dependencies: %w", err)
	}
	defer func() { _ = os.RemoveAll(private) }()
	if source, err = withRepositoriesOf(dir, source, private); err != nil {
		return fmt.Errorf("building dependencies: %w", err)
	}
	return manageDependencies(ctx, dir, source, cmp.Or(log, io.Discard), (*downloader.Manager).Build)
}

// withRepositoriesOf lists the chart's repositories, and no others, in a private file and cache.
// Those that the user has added keep their names and credentials.
func withRepositoriesOf(dir string, source Source, private string) (Source, error) {
	chart, err := loader.LoadDir(dir)
	if err != nil {
		return source, err
	}
	added, _ := repo.LoadFile(source.settings().RepositoryConfig) // empty when there is no file
	needed := repo.NewFile()
	for i, dependency := range chart.Metadata.Dependencies {
		address := strings.TrimSuffix(dependency.Repository, "/")
		var entry *repo.Entry
		if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
			entry = &repo.Entry{Name: fmt.Sprintf("chartcheck-%d", i), URL: address}
		}
		for _, known := range append(needed.Repositories, added.Repositories...) {
			if strings.TrimSuffix(known.URL, "/") == address || address == "@"+known.Name || address == "alias:"+known.Name {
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

func manageDependencies(ctx context.Context, dir string, source Source, log io.Writer, work func(*downloader.Manager) error) error {
	client, err := source.registryClient(log)
	if err != nil {
		return fmt.Errorf("making a registry client: %w", err)
	}
	settings := source.settings()
	_, err = interruptible(ctx, func() (struct{}, error) {
		return struct{}{}, work(&downloader.Manager{
			Out: log, ChartPath: dir, Keyring: source.Keyring, Getters: getter.All(settings), RegistryClient: client,
			RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
		})
	})
	if err != nil {
		return fmt.Errorf("fetching the chart's dependencies: %w", err)
	}
	return nil
}
