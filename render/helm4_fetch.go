package render

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
)

func (helm4) settings(s Source) *cli.EnvSettings {
	settings := cli.New()
	settings.RegistryConfig = cmp.Or(s.RegistryConfig, settings.RegistryConfig)
	settings.RepositoryConfig = cmp.Or(s.RepositoryConfig, settings.RepositoryConfig)
	settings.RepositoryCache = cmp.Or(s.RepositoryCache, settings.RepositoryCache)
	if s.RepositoryCache != "" {
		// The default cache may be one that cannot be written.
		settings.ContentCache = filepath.Join(s.RepositoryCache, "content")
	}
	if s.NoPlugins {
		settings.PluginsDirectory = os.DevNull
	}
	return settings
}

func (h helm4) registryClient(s Source, log io.Writer) (*registry.Client, error) {
	options := []registry.ClientOption{
		registry.ClientOptWriter(log), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(h.settings(s).RegistryConfig),
		registry.ClientOptBasicAuth(s.Username, s.Password),
	}
	if s.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := s.httpClient()
	if err != nil {
		return nil, err
	} else if client != nil {
		options = append(options, registry.ClientOptHTTPClient(client))
	}
	return registry.NewClient(options...)
}

func (h helm4) locate(s Source, log io.Writer) (string, error) {
	install := action.NewInstall(&action.Configuration{})
	install.ChartPathOptions = action.ChartPathOptions{
		Version: s.Version, RepoURL: s.Repo, Username: s.Username, Password: s.Password,
		PassCredentialsAll: s.PassCredentials, CertFile: s.CertFile, KeyFile: s.KeyFile,
		CaFile: s.CAFile, InsecureSkipTLSVerify: s.InsecureSkipTLSVerify, PlainHTTP: s.PlainHTTP,
		Verify: s.Verify, Keyring: s.Keyring,
	}
	if s.mayBeRemote() {
		client, err := h.registryClient(s, log)
		if err != nil {
			return "", fmt.Errorf("making a registry client: %w", err)
		}
		install.SetRegistryClient(client)
	}
	return install.LocateChart(s.Ref, h.settings(s))
}

func (h helm4) downloader(s Source, scheme string) download {
	if scheme == "" {
		return nil
	}
	remote, err := getter.All(h.settings(s)).ByScheme(scheme)
	if err != nil {
		return nil
	}
	return func(address string) ([]byte, error) {
		data, err := remote.Get(address, getter.WithURL(address))
		if err != nil {
			return nil, err
		}
		return data.Bytes(), nil
	}
}
