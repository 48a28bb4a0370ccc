package render

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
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
		registry.ClientOptCredentialsFile(s.settings().RegistryConfig),
		registry.ClientOptBasicAuth(s.Username, s.Password),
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
		PassCredentialsAll: source.PassCredentials, CertFile: source.CertFile, KeyFile: source.KeyFile,
		CaFile: source.CAFile, InsecureSkipTLSverify: source.InsecureSkipTLSVerify, PlainHTTP: source.PlainHTTP,
		Verify: source.Verify, Keyring: source.Keyring,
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
		return "", fmt.Errorf("cannot get the chart %s (give a folder, an archive, repo/name, a URL or oci://): %w",
			source.Ref, err)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
