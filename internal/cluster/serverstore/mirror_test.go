package serverstore

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// mirror lists 1.30.2, 1.30.10 and a prerelease, and serves archive as 1.30.10.
type mirror struct {
	archive []byte
	// serveArchive, when set, answers in place of archive.
	serveArchive        http.HandlerFunc
	requests, downloads atomic.Int32
}

func newMirror(t *testing.T) *mirror {
	return &mirror{archive: archiveOf(t,
		"controller-tools/envtest/"+serverName(), "controller-tools/envtest/etcd", "../../escaped")}
}

// store returns an empty Store that downloads from the mirror.
func (m *mirror) store(t *testing.T) Store {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return Store{Dir: t.TempDir(), Mirror: server.URL + "/envtest/"}
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.requests.Add(1)
	switch r.URL.Path {
	case "/envtest/" + indexName:
		index := "releases:\n"
		for _, version := range []string{"1.30.2", "1.30.11-rc.0", "1.30.10", "1.31.0-alpha.1"} {
			index += fmt.Sprintf("  v%s:\n    envtest-v%[1]s-%s.tar.gz: {hash: %x, selfLink: 'http://%s/public'}\n",
				version, platform, sha512.Sum512(m.archive), r.Host)
		}
		index += "  v1.30.12:\n    envtest-v1.30.12-plan9-arm.tar.gz: {hash: ab}\n"
		_, _ = w.Write([]byte(index))
	case "/envtest/" + release{30, 10}.archive():
		m.downloads.Add(1)
		if m.serveArchive != nil {
			m.serveArchive(w, r)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(m.archive)
	default:
		http.NotFound(w, r)
	}
}

// archiveOf packs files that each hold their own base name.
func archiveOf(t *testing.T, names ...string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	for _, name := range names {
		must(t, entries.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(path.Base(name)))}))
		_, err := entries.Write([]byte(path.Base(name)))
		must(t, err)
	}
	must(t, entries.Close())
	must(t, zipped.Close())
	return packed.Bytes()
}

// install lays out a release as setup-envtest does, read-only.
func install(t *testing.T, s Store, folder, program string) string {
	dir := filepath.Join(s.releasesDir(), folder)
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, program), []byte("old"), 0o555))
	must(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { _ = os.Chmod(dir, 0o755) })
	return filepath.Join(dir, program)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
