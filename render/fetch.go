package render

import (
	"fmt"
	"io"
	"net/http"
	"os"

	"k8s.io/client-go/transport"
)

// download gets the content at an address.
type download func(address string) ([]byte, error)

// fetch returns the chart's path on this machine.
func (h *helm) fetch(source Source, log io.Writer) (string, error) {
	if source.Version == "" && source.Devel {
		source.Version = ">0.0.0-0"
	}
	path, err := h.sdk.locate(source, log)
	if err != nil {
		return "", fmt.Errorf("cannot get the chart %s (give a folder, an archive, repo/name, a URL or oci://): %w",
			source.Ref, err)
	}
	return path, nil
}

func (s Source) mayBeRemote() bool {
	_, err := os.Stat(s.Ref)
	return s.Repo != "" || err != nil
}

// httpClient is nil where the default one will do for a registry.
func (s Source) httpClient() (*http.Client, error) {
	config := transport.TLSConfig{CertFile: s.CertFile, KeyFile: s.KeyFile, Insecure: s.InsecureSkipTLSVerify}
	if !s.InsecureSkipTLSVerify {
		config.CAFile = s.CAFile
	}
	secured, err := transport.TLSConfigFor(&transport.Config{TLS: config})
	if err != nil || secured == nil {
		return nil, err
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: secured, Proxy: http.ProxyFromEnvironment}}, nil
}
