package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

func TestChart(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	write(t, "charts/app/Chart.yaml", "")
	must(t, os.Symlink("charts/app", "link"))
	config := Config{Charts: []Chart{{Path: ".", Release: "root"}, {Path: "charts/app", Release: "app"}}}
	for dir, want := range map[string]string{
		"./charts/app/": "app", filepath.Join(root, "charts/app"): "app", "link": "app", "charts": "", "": "",
	} {
		if got := config.Chart(dir).Release; got != want {
			t.Errorf("%q: got %q, want %q", dir, got, want)
		}
	}
}

func TestIgnores(t *testing.T) {
	f := finding.Finding{Rule: "r", Object: &finding.Object{Kind: "Role", Namespace: "shop", Name: "web[1].x"}}
	for ignore, want := range map[Ignore]bool{
		{Rule: "r"}:                                true,
		{Rule: "other"}:                            false,
		{Rule: "r", Chart: "charts/app"}:           true,
		{Rule: "r", Chart: "charts/ap"}:            false,
		{Rule: "r", Object: "Role"}:                true,
		{Rule: "r", Object: "Rol"}:                 false,
		{Rule: "r", Object: "Role/web[1].x"}:       true,
		{Rule: "r", Object: "Role/shop"}:           false,
		{Rule: "r", Object: "*/sh*/web*"}:          true,
		{Rule: "r", Object: "Role/other/web[1].x"}: false,
	} {
		policy := plan.Policy{Ignore: (&Config{Ignore: []Ignore{ignore}}).Ignores("./charts/app")}
		if got := policy.Ignores(f); got != want {
			t.Errorf("%+v: got %v", ignore, got)
		}
	}
	if (plan.Policy{Ignore: []plan.Ignore{{Rule: "r", Object: "*"}}}).Ignores(finding.Finding{Rule: "r"}) {
		t.Error("an object pattern matched a finding that has no object")
	}
}
