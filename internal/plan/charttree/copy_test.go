package charttree

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo/gittest"
)

// family is a chart and all that it needs.
func family() files {
	return files{
		"charts/app/Chart.yaml": chartNeeding(
			"file://../../lib/middle", "file://../../lib/base", "file://../missing", "file://inner"),
		"charts/app/inner/Chart.yaml": "name: inner",
		"lib/middle/Chart.yaml":       chartNeeding("file://../base/", "file://../../charts/app"),
		"lib/base/Chart.yaml":         "name: base",
	}
}

func TestLocalDependencies(t *testing.T) {
	dir := gittest.NewDir(t)
	dir.Write(family())
	dir.Write(files{"lib/base/Chart.yaml": chartNeeding("file://" + dir.Join("absolute")), "absolute/Chart.yaml": ""})
	got, err := LocalDependencies(dir.Join("charts/app"))
	expect(t, got, err, []string{dir.Join("lib/base"), dir.Join("lib/middle"), dir.Join("charts/app/inner")})
}

func TestCopy(t *testing.T) {
	dir := gittest.NewDir(t)
	dir.Write(family())
	dir.Write(files{
		"charts/other/Chart.yaml": "", "charts/app/.git/HEAD": "", "vendor/db.tgz": "db",
		"charts/app/charts": "-> ../../vendor", "charts/app/alias": "-> inner/Chart.yaml",
	})
	t.Chdir(dir.Join("charts/app"))
	copied, err := Copy(".", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	want := family()
	maps.Copy(want, files{
		"charts/app/alias": "name: inner", "charts/app/charts/db.tgz": "-> " + dir.Join("vendor/db.tgz"),
	})
	expect(t, gittest.Read(t, filepath.Join(copied, "..", "..")), nil, want)
}

func TestCopyRefusals(t *testing.T) {
	for want, chart := range map[string]files{
		"a folder that holds it":       {"Chart.yaml": "", "templates/loop": "-> .."},
		"above the file system's root": {"Chart.yaml": chartNeeding("file://" + strings.Repeat("../", 50) + "x")},
		"Chart.yaml":                   {"values.yaml": ""},
	} {
		dir := gittest.NewDir(t)
		dir.Write(chart)
		if _, err := Copy(dir.Path, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCopyAt(t *testing.T) {
	dir := gittest.NewRepo(t)
	dir.Write(files{"charts/new/README.md": "", "escapes/Chart.yaml": chartNeeding("file://../../x")})
	commit := dir.Commit(family())
	dir.Commit(files{"charts/app/Chart.yaml": "name: independent", "charts/new/Chart.yaml": ""})
	repo := &gitrepo.Repo{Root: dir.Path}

	dest := t.TempDir()
	copied, err := CopyAt(t.Context(), repo, commit, dir.Join("charts/app"), dest)
	expect(t, copied, err, filepath.Join(dest, "charts", "app"))
	expect(t, gittest.Read(t, dest), nil, family())

	for chart, absent := range map[string]bool{
		"charts/new": true, "charts/never": true, "escapes": false, "..": false,
	} {
		_, err := CopyAt(t.Context(), repo, commit, dir.Join(chart), t.TempDir())
		if err == nil || errors.Is(err, fs.ErrNotExist) != absent {
			t.Errorf("%s: got %v", chart, err)
		}
	}
}

func TestCopyAtOfAChartAtTheRoot(t *testing.T) {
	dir := gittest.NewRepo(t)
	chart := files{"Chart.yaml": "name: root", "templates/a.yaml": "a"}
	copied, err := CopyAt(t.Context(), &gitrepo.Repo{Root: dir.Path}, dir.Commit(chart), dir.Path, t.TempDir())
	expect(t, gittest.Read(t, copied), err, chart)
}
