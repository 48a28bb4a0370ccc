package render_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/chartcheck/chartcheck/render"
)

// repository serves one chart, and counts its downloads and the requests that carry a password.
type repository struct {
	*httptest.Server
	dir                   string
	downloads, authorized atomic.Int32
}

func newRepository(t *testing.T) *repository {
	r := &repository{dir: t.TempDir()}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, ".tgz") {
			r.downloads.Add(1)
		}
		if _, password, _ := request.BasicAuth(); password != "" {
			r.authorized.Add(1)
		}
		http.FileServer(http.Dir(r.dir)).ServeHTTP(w, request)
	}))
	t.Cleanup(r.Close)
	return r
}

// publish puts the archive on the host, and lists it in this repository's index.
func (r *repository) publish(t *testing.T, host *repository, description string) {
	metadata := &chart.Metadata{APIVersion: "v2", Name: "web", Version: "1.0.0", Description: description}
	_, err := chartutil.Save(&chart.Chart{Metadata: metadata}, host.dir)
	index, indexErr := repo.IndexDirectory(host.dir, host.URL)
	if err != nil || indexErr != nil {
		t.Fatal(err, indexErr)
	} else if err := index.WriteFile(filepath.Join(r.dir, "index.yaml"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func fetched(t *testing.T, dir string, source render.Source) (description string, unconfirmed error) {
	t.Helper()
	stored, err := (&render.Store{Dir: dir}).Fetch(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := loader.Load(stored.Path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Metadata.Description, stored.Unconfirmed
}

func TestStoreGoesByVersionAndDigest(t *testing.T) {
	r, dir := newRepository(t), t.TempDir()
	source := render.Source{Ref: "web", Repo: r.URL, Version: "1.0.0"}
	for i, description := range []string{"first", "again"} {
		r.publish(t, r, description)
		for range 2 {
			if got, _ := fetched(t, dir, source); got != description || int(r.downloads.Load()) != i+1 {
				t.Errorf("got %q after %d downloads, want %q", got, r.downloads.Load(), description)
			}
		}
	}
	r.Close()
	if got, unconfirmed := fetched(t, dir, source); got != "again" || unconfirmed == nil {
		t.Errorf("without the repository: %q, %v", got, unconfirmed)
	}
}

func TestStoreKeepsCredentialsToTheirHost(t *testing.T) {
	r, other, file := newRepository(t), newRepository(t), filepath.Join(t.TempDir(), "repositories.yaml")
	added := fmt.Sprintf("repositories: [{name: own, url: %q, username: me, password: secret}]", r.URL+"/")
	if err := os.WriteFile(file, []byte(added), 0o600); err != nil {
		t.Fatal(err)
	}
	source, found := render.AddedRepository(render.Source{Ref: "web", RepositoryConfig: file}, r.URL)
	for _, host := range []*repository{r, other} {
		r.publish(t, host, "any")
		_, _ = fetched(t, t.TempDir(), source)
	}
	source.Repo, source.Username, source.Password, source.Ref = "", "", "", r.URL+"/web-1.0.0.tgz"
	source, _ = render.AddedRepository(source, source.Ref)
	_, _ = fetched(t, t.TempDir(), source)
	if !found || r.authorized.Load() != 4 || other.authorized.Load() != 0 {
		t.Errorf("its own host got them %d times, and the other %d", r.authorized.Load(), other.authorized.Load())
	}
}
