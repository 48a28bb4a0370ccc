package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderWith(t *testing.T, names ...string) string {
	t.Helper()
	files := fstest.MapFS{}
	for _, name := range names {
		files[name] = &fstest.MapFile{}
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	return dir
}

func TestLicenceFilesFollowTheLinkedPackages(t *testing.T) {
	dir := folderWith(t, "LICENSE", "NOTICE.txt", "license.go", "forked/COPYING", "forked/used/a.go", "unused/LICENSE")
	got, err := licenceFiles(module{Dir: dir}, []string{filepath.Join(dir, "forked", "used")})
	must(t, err)
	if want := []string{"LICENSE", "NOTICE.txt", filepath.Join("forked", "COPYING")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestModuleWithoutLicenceStopsTheRelease(t *testing.T) {
	_, err := licenceFiles(module{Path: "example.com/bare", Dir: folderWith(t, "a.go")}, nil)
	if err == nil || !strings.Contains(err.Error(), "example.com/bare") {
		t.Errorf("got %v, want an error that names the module", err)
	}
}

func TestPrebuiltPluginHasTheVersionAndNoHooks(t *testing.T) {
	source, err := os.ReadFile("../../plugin.yaml")
	must(t, err)
	got, err := prebuiltPlugin(source, "1.2.3")
	must(t, err)
	if !bytes.Contains(got, []byte("version: 1.2.3\n")) || bytes.Contains(got, []byte("hooks")) {
		t.Errorf("got:\n%s", got)
	}
}

func TestTarModesIgnoreTheUmask(t *testing.T) {
	var packed bytes.Buffer
	must(t, packTarGz(&packed, fstest.MapFS{"p/bin/p": {Mode: 0o600}, "p/LICENSE": {Mode: 0o600}}))
	unzipped, err := gzip.NewReader(&packed)
	must(t, err)
	got := map[string]int64{}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		got[header.Name] = header.Mode
	}
	want := map[string]int64{"p/": 0o755, "p/LICENSE": 0o644, "p/bin/": 0o755, "p/bin/p": 0o755}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestZipReadsBack(t *testing.T) {
	name := filepath.Join(t.TempDir(), "dist", "p.zip")
	must(t, writeArchive(name, fstest.MapFS{"p/bin/p.exe": {Data: []byte("program")}}, packZip))
	archive, err := zip.OpenReader(name)
	must(t, err)
	defer archive.Close()
	if got, err := fs.ReadFile(archive, "p/bin/p.exe"); string(got) != "program" {
		t.Errorf("got %q, %v", got, err)
	}
}
