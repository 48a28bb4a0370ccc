package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
)

// publish CHART... packages charts into the folder "published", and serves them on loopback as the
// chart repository $REPO and as the registry $REGISTRY.
func (s *scenario) publish(args []string) {
	dir := s.MkAbs("published")
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(dir)))
	server := httptest.NewServer(mux)
	s.t.Cleanup(server.Close)
	for _, folder := range args {
		loaded, err := loader.Load(s.MkAbs(folder))
		s.Check(err)
		archive, err := chartutil.Save(loaded, dir)
		s.Check(err)
		s.addToRegistry(mux, loaded.Metadata, s.ReadFile(archive))
	}
	index, err := repo.IndexDirectory(dir, server.URL)
	s.Check(err)
	s.Check(index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))
	s.Setenv("REPO", server.URL)
	s.Setenv("REGISTRY", server.Listener.Addr().String())
}

// addToRegistry answers the requests of an OCI pull.
func (s *scenario) addToRegistry(mux *http.ServeMux, metadata *chart.Metadata, archive string) {
	digest := func(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }
	serve := func(path, mediaType, content string) {
		mux.HandleFunc("/v2/"+metadata.Name+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			w.Header().Set("Docker-Content-Digest", digest(content))
			_, _ = w.Write([]byte(content))
		})
	}
	blob := func(mediaType, content string) string {
		serve("/blobs/"+digest(content), mediaType, content)
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest(content), len(content))
	}
	config, err := json.Marshal(metadata)
	s.Check(err)
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
		manifestType, blob(registry.ConfigMediaType, string(config)), blob(registry.ChartLayerMediaType, archive))
	serve("/manifests/"+metadata.Version, manifestType, manifest)
	serve("/manifests/"+digest(manifest), manifestType, manifest)
}
