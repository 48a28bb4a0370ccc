package serverstore

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func expectDownloaded(t *testing.T, s Store) {
	t.Helper()
	path, err := s.Find(t.Context(), 30)
	content, _ := os.ReadFile(path)
	want := filepath.Join(s.Dir, "k8s", "1.30.10-"+platform, serverName())
	if path != want || string(content) != serverName() {
		t.Errorf("got %q holding %q, %v; want %q", path, content, err, want)
	}
}

func TestDownloadsTheNewestStableReleaseOnce(t *testing.T) {
	m := newMirror(t)
	s := m.store(t)
	var progress []string
	s.Progress = func(text string) { progress = append(progress, text) }
	expectDownloaded(t, s)
	expectDownloaded(t, s)

	if got := m.requests.Load(); got != 2 {
		t.Errorf("got %d requests, want one for the index and one for the archive", got)
	}
	if !strings.Contains(strings.Join(progress, "\n"), "1.30.10 [====================] 100%") {
		t.Errorf("got the progress %q", progress)
	}
	if files, _ := os.ReadDir(s.folder(release{30, 10})); len(files) != 2 || files[0].Name() != "etcd" {
		t.Errorf("got %v, want etcd and the server", files)
	}
	if left, _ := os.ReadDir(s.Dir); len(left) != 2 {
		t.Errorf("got %v, want only the lock and k8s", left)
	}
}

func TestPrefersTheStoreToTheNetwork(t *testing.T) {
	m := newMirror(t)
	s := m.store(t)
	want := install(t, s, "1.3.10-"+platform, serverName())
	for _, folder := range []string{
		"1.3.9-" + platform, "1.30.20-" + platform, "1.3.11-rc.0-" + platform, "1.3.12-plan9-arm",
	} {
		install(t, s, folder, serverName())
	}
	install(t, s, "1.3.13-"+platform, "etcd")
	if got, err := s.Find(t.Context(), 3); got != want || m.requests.Load() != 0 {
		t.Errorf("got %q, %v after %d requests; want %q", got, err, m.requests.Load(), want)
	}
}

func TestParallelRunsShareOneDownload(t *testing.T) {
	m := newMirror(t)
	s := m.store(t)
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() { expectDownloaded(t, s) })
	}
	runs.Wait()
	if got := m.downloads.Load(); got != 1 {
		t.Errorf("got %d downloads", got)
	}
}

func TestRecoversFromKilledRuns(t *testing.T) {
	s := newMirror(t).store(t)
	install(t, s, "1.30.10-"+platform, "etcd")
	must(t, os.MkdirAll(filepath.Join(s.Dir, ".chartcheck-1.30-"+platform, "unpacked"), 0o755))
	expectDownloaded(t, s)
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"checksum": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archiveOf(t, serverName())) },
		"503":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write([]byte("short"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			m := newMirror(t)
			m.serveArchive = serve
			s := m.store(t)
			_, err := s.Find(t.Context(), 30)
			expectError(t, err, want, release{30, 10}.archive(), s.folder(release{30, 10}))
			if left, _ := os.ReadDir(s.releasesDir()); len(left) > 0 {
				t.Errorf("left %v", left)
			}
			s.Mirror = newMirror(t).store(t).Mirror
			expectDownloaded(t, s)
		})
	}
}

func TestArchiveWithoutAServer(t *testing.T) {
	m := &mirror{archive: archiveOf(t, "etcd")}
	_, err := m.store(t).Find(t.Context(), 30)
	expectError(t, err, "holds no kube-apiserver")
}

func TestTimeoutAndCancellation(t *testing.T) {
	m := newMirror(t)
	m.serveArchive = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	s := m.store(t)
	s.Timeout = 50 * time.Millisecond
	_, err := s.Find(t.Context(), 30)
	expectError(t, err, "gave up after 50ms", "--server-binary")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Find(cancelled, 30); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSaysHowToSupplyAServer(t *testing.T) {
	s := newMirror(t).store(t)
	ways := []string{
		"envtest-v1.31.x-" + platform + ".tar.gz", s.folder(release{31, 0}),
		"--server-binary PATH", "--server-mirror URL", "CHARTCHECK_SERVER_MIRROR",
	}
	_, err := s.Find(t.Context(), 31)
	expectError(t, err, append(ways, "lists no stable 1.31 release")...)

	hangUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer hangUp.Close()
	s.Mirror = strings.Replace(hangUp.URL, "//", "//user:hunter2@", 1)
	_, err = s.Find(t.Context(), 31)
	if expectError(t, err, ways...); err != nil && strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the mirror's password is in %v", err)
	}

	s.Mirror = "a/folder"
	_, err = s.Find(t.Context(), 31)
	expectError(t, err, "not an http:// or https:// URL")
}

func TestAVersionThatWasNeverPublished(t *testing.T) {
	// Cancelled, so that not even a broken guard can reach the public index.
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Store{Dir: t.TempDir()}.Find(cancelled, 22)
	expectError(t, err, "start at Kubernetes 1.23", "--server-binary PATH")
}

func TestLimitsWhatItReads(t *testing.T) {
	base, err := newMirror(t).store(t).baseURL()
	must(t, err)
	var content strings.Builder
	expectError(t, get(t.Context(), base.JoinPath(indexName), &content, 10, func(int64, int64) {}), "larger than")
}

func TestSharedStore(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems use other variables")
	}
	s := newMirror(t).store(t)
	home := s.Dir
	s.Dir = ""
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("HOME", "")
	_, err := s.Find(t.Context(), 30)
	expectError(t, err, "$HOME", "--server-binary")

	t.Setenv("HOME", home)
	if path, err := s.Find(t.Context(), 30); !strings.HasPrefix(path, home+"/.local/share/kubebuilder-envtest/k8s/") {
		t.Errorf("got %q, %v", path, err)
	}
}
