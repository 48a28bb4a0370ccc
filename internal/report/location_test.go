package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func TestLocate(t *testing.T) {
	r := reportOf(t)
	for _, test := range []struct{ chart, file, want string }{
		{"chart", "./chart/templates/a.yaml", "deploy/chart/templates/a.yaml:6"},
		{"chart", "../lib/a.tpl", "lib/a.tpl:6"},
		{"chart", filepath.Join(r.RepoRoot, "a.yaml"), "a.yaml:6"},
		{"chart", "chart/charts/db.tgz/db/charts/x.tgz/a.yaml", "deploy/chart/charts/db.tgz"},
		{"chart", "../../outside.yaml", "deploy/chart/Chart.yaml"},
		{"./chart/", "", "deploy/chart/Chart.yaml"},
		{"app.tgz", "", "deploy/app.tgz"},
		{"oci://example.com/app", "", ""},
		{"", "", ""},
	} {
		at := r.locate(&finding.Result{Chart: test.chart}, &finding.Source{File: test.file, Line: 6})
		expect(t, position(at.path, at.line), test.want)
	}
	r.RepoRoot = ""
	expect(t, r.repoPath("./chart/a.yaml"), "chart/a.yaml")
}

func TestRepoPathThroughALinkedWorkDir(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	expect(t, err, nil)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(root, link); err != nil {
		t.Skip(err)
	}
	expect(t, Report{RepoRoot: root, WorkDir: link}.repoPath("chart/a.yaml"), "chart/a.yaml")
}
