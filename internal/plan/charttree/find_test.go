package charttree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chartcheck/chartcheck/internal/support/gitrepo/gittest"
)

type files = map[string]string

func chartNeeding(repositories ...string) string {
	text := "dependencies:\n"
	for _, repository := range repositories {
		text += "- repository: " + repository + "\n"
	}
	return text
}

func expect[T any](t *testing.T, got T, err error, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v; -want +got:\n%s", err, diff)
	}
}

func TestFind(t *testing.T) {
	dir := gittest.NewDir(t)
	dir.Write(files{
		"charts/w[1]/Chart.yaml":           "\ufeffname: web\r\n",
		"charts/w[1]/ci/b-values.yaml":     "",
		"charts/w[1]/ci/a-values.yaml":     "",
		"charts/w[1]/ci/other.yaml":        "",
		"charts/w[1]/charts/db/Chart.yaml": "name: db",
		"charts/broken/Chart.yaml":         "name: [",
		"charts/common/Chart.yaml":         "name: common\ntype: library",
		"charts/.hidden/Chart.yaml":        "name: hidden",
		"charts/linked":                    "-> ../elsewhere",
		"charts/loop":                      "-> .",
		"elsewhere/Chart.yaml":             "name: far",
	})
	t.Chdir(dir.Path)
	got, err := Find([]string{"./charts/w[1]/", "charts", "elsewhere"})
	expect(t, got, err, []Chart{
		{Dir: "charts/broken", Name: "broken"},
		{Dir: "charts/linked", Name: "far"},
		{Dir: "charts/w[1]", Name: "web", ValueFiles: []string{
			"charts/w[1]/ci/a-values.yaml", "charts/w[1]/ci/b-values.yaml",
		}},
	})
	if _, err := Find([]string{"absent"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAffected(t *testing.T) {
	dir := gittest.NewDir(t)
	dir.Write(files{
		"charts/app/Chart.yaml":        chartNeeding("file://../../lib/middle", "oci://example.com/x"),
		"charts/app2/Chart.yaml":       chartNeeding("file://../deleted"),
		"charts/old/Chart.yaml":        "apiVersion: v1",
		"charts/old/requirements.yaml": chartNeeding("file://" + dir.Join("lib/base")),
		"charts/old/crds":              "-> ../../api",
		"lib/middle/Chart.yaml":        "type: library\n" + chartNeeding("file://../base"),
		"lib/base/Chart.yaml":          "type: library\n" + chartNeeding("file://../middle"),
		"api/crd.yaml":                 "",
	})
	t.Chdir(dir.Path)
	charts, err := Find([]string{"."})
	expect(t, len(charts), err, 3)
	for changed, want := range map[string][]string{
		"README.md":                    nil,
		"charts/app/templates/gone":    {"app"},
		"charts/deleted/Chart.yaml":    {"app2"},
		"lib/base/templates/_help.tpl": {"app", "old"},
		"api/crd.yaml":                 {"old"},
		"charts":                       {"app", "app2", "old"},
	} {
		t.Run(changed, func(t *testing.T) {
			affected, err := Affected(charts, []string{dir.Join(changed)})
			var names []string
			for _, chart := range affected {
				names = append(names, filepath.Base(chart.Dir))
			}
			expect(t, names, err, want)
		})
	}
}
