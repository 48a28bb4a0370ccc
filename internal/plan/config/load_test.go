package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

func testRules() []string { return []string{"unknown-field", "invalid-object"} }

// documentedExample is the first YAML block of the manual's page.
func documentedExample(t testing.TB) string {
	page, err := os.ReadFile("../../../docs/configuration.md")
	must(t, err)
	_, rest, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ := strings.Cut(rest, "```")
	return example
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func expectConfig(t *testing.T, got *Config, err error, want Config) {
	t.Helper()
	if diff := cmp.Diff(&want, got, cmpopts.IgnoreTypes(Lines{}), cmpopts.IgnoreUnexported(Config{})); diff != "" {
		t.Errorf("%v; -want +got:\n%s", err, diff)
	}
}

func TestDocumentedExampleAsPeopleSaveIt(t *testing.T) {
	example := documentedExample(t)
	want := Config{
		Path: "repo/chartcheck.yaml", Helm: []int{3, 4}, PodSecurity: "baseline", Rights: "admin",
		Targets: []Target{
			{Name: "production", Snapshot: "repo/clusters/production.json", PodSecurity: "restricted"},
			{
				Name: "staging-after-upgrade", Context: "staging", KubeVersion: "1.36", Rights: "mine",
				CRDs: []string{"repo/vendor/mesh"},
			},
			{KubeVersion: "1.30"},
			{
				Name: "edge", Path: "repo/clusters/edge", DeployerVersion: "2.7",
				Sources: map[string]string{"https://git.example.com/platform.git": "repo/vendor/platform"},
			},
			{Name: "lab", Path: "repo/helmfile.yaml", Environment: "lab"},
		},
		Charts: []Chart{{
			Path: "repo/charts/shop", Release: "shop", Namespace: "retail",
			Values: []string{"repo/deploy/shop.yaml"}, CRDs: []string{"repo/charts/operator"},
			Explore: []plan.Switch{
				{Name: "legacy.*", Skip: true},
				{Name: "service.type", Try: []string{"NodePort"}, Set: []string{"service.nodePort=30080"}},
			},
		}},
		CRDs: []string{"repo/vendor/monitoring"}, Severity: map[string]finding.Severity{"unknown-field": finding.Error},
		Releases: []Release{{
			Name: "search", Namespace: "retail", Chart: "search", Path: "repo/search", Version: "2.10",
			Repo: "https://charts.example.com", Values: []string{"repo/deploy/search.yaml"},
			Args: []string{"--create-namespace", "--wait"}, Targets: []string{"production"},
		}},
		Ignore: []Ignore{{
			Rule: "unknown-field", Release: "retail/shop", Chart: "repo/charts/shop", Object: "Deployment/legacy-*",
			Reason: "The vendored subchart sets a field that the server has always dropped.",
		}},
	}
	t.Chdir(t.TempDir())
	for _, content := range []string{
		example, "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"), "---\n# größe\n---\n" + example + "...\n---\n",
	} {
		write(t, want.Path, content)
		got, err := Load(want.Path, testRules())
		expectConfig(t, got, err, want)
	}
}

func TestFilesWithNoSettings(t *testing.T) {
	for _, content := range []string{"", "\ufeff", "# nothing\n", "---\n", "{}", "version:\ntargets:\ncharts: []\n"} {
		got, err := parse(FileName, []byte(content), nil)
		expectConfig(t, got, err, Config{Path: FileName})
	}
}

func TestAnchorsAndSingleValues(t *testing.T) {
	got, err := parse(FileName, []byte(`
helm: 4
charts:
  - &first {path: a, namespace: &ns shop, values: "https://example.com/v.yaml"}
  - {path: b, <<: *first, release: *ns}
`), nil)
	values := []string{"https://example.com/v.yaml"}
	expectConfig(t, got, err, Config{Path: FileName, Helm: []int{4}, Charts: []Chart{
		{Path: "a", Namespace: "shop", Values: values},
		{Path: "b", Namespace: "shop", Values: values, Release: "shop"},
	}})
}

// mistakes holds files that the schema refuses too, with the start of their errors.
func mistakes() map[string]string {
	return map[string]string{
		"\r\nbogus: 1": `2: unknown key "bogus" in the configuration; use one of version, targets,`,

		"charts:\n- {path: a, namspace: b}":     `2: unknown key "namspace" in a chart; did you mean "namespace"?`,
		"future: x\nversion: 2":                 "2: the file has version 2, and this chartcheck reads only version 1",
		"version: one":                          `1: version cannot be "one"`,
		"- a":                                   "1: the configuration must be a mapping",
		"helm:\n- 3\n- 5":                       `3: helm cannot be "5"; use one of 3, 4`,
		"helm: [3, 3]":                          "1: Helm 3 is listed twice",
		"podSecurity: Restricted":               `1: podSecurity cannot be "Restricted"; did you mean "restricted"?`,
		"rights: [mine]":                        "1: rights must be a single value",
		"targets:\n- {snapshot: a, context: b}": "2: a target has a snapshot or a context, not both",
		"targets:\n- kubeVersion: 30":           `2: kubeVersion cannot be "30"`,
		"targets:\n- prod":                      "2: a target must be a mapping",
		"charts:\n- release: a":                 "2: a chart needs a path",
		"charts:\n- {path: a, namespace: A_B}":  `2: namespace cannot be "A_B"`,
		"charts:\n- {path: a, release: A}":      `2: release cannot be "A"`,
		"charts:\n- {path: a, values: ['']}":    "2: values must not be empty",
		"ignore:\n- rule: unknown-field":        "2: an ignore entry needs a reason",

		"charts: {path: a, explore: {skip: true}}":             "1: an entry of explore needs a switch",
		"charts: {path: a, explore: {switch: b, skip: maybe}}": `1: skip cannot be "maybe"`,

		"releases:\n- chart: a":                         "2: a release needs a name",
		"releases:\n- name: a":                          "2: release a needs a chart",
		"releases: {name: a, chart: a, targets: []}":    "1: release a has no targets",
		"releases: {name: a, chart: a, values: {a: b}}": "1: values must be a single value",
		"severity: {unknown-field: fatal}":              `1: unknown-field cannot be "fatal"`,

		"ignore:\n- reason: a": "2: an ignore entry needs a rule",
		"ignore: {rule: unknown-field, reason: a, object: a/b/c/d}": `1: object cannot be "a/b/c/d"`,
	}
}

func TestMistakes(t *testing.T) {
	all := mistakes()
	// A schema cannot see these.
	all["helm: 3\nrights: mine\nhelm: 4"] = `3: duplicate key "helm", first set on line 1`
	all["targets:\n- name: a\n- name: a"] = `3: there is already a target named "a"`
	all["charts:\n- path: a\n- path: ./a/"] = `3: the chart "a" is listed twice`
	all["ignore:\n- rule: unknown-fields"] = `2: rule cannot be "unknown-fields"; did you mean "unknown-field"?`
	const listed = "targets: [{name: prod}, {name: test}]\nreleases:\n- {name: a, chart: a, targets: prod}\n"
	all[listed+"- name: b\n  chart: a\n  targets: [prd]"] = `6: there is no target "prd"; did you mean "prod"?`
	all[listed+"- {name: a, chart: b, namespace: default}"] = "4: release default/a is listed twice"
	all[listed+"- {name: a, chart: b, targets: [test, prod]}"] = "4: release default/a is listed twice"
	all["severity: {unknown-feild: error}"] = `1: a rule in severity cannot be "unknown-feild"`
	all["helm: 3\n---\nrights: mine"] = "3: this is a second YAML document"
	all["helm: 3\nrights: a: b"] = "2: not valid YAML: mapping values"
	all["&self {<<: *self}"] = "1: with its aliases expanded"
	bomb := "targets: [&a {}, &b {<<: [" + strings.Repeat("*a,", 500) + "]}, " +
		"{<<: [" + strings.Repeat("*b,", 500) + "]}]"
	all[bomb] = "1: with its aliases expanded"
	for content, want := range all {
		_, err := parse(FileName, []byte(content), testRules())
		if err == nil || !strings.HasPrefix(err.Error(), FileName+":"+want) {
			t.Errorf("%.80q: got %v, want %s", content, err, want)
		}
	}
}

func TestRefusesAHugeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	write(t, path, strings.Repeat("#", maxFileBytes+1))
	if _, err := Load(path, nil); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDiscover(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, FileName, "rights: admin")
	write(t, "repo/.git", "gitdir: elsewhere")
	write(t, "repo/charts/app/Chart.yaml", "")
	t.Chdir("repo/charts")
	got, err := Discover("app", nil)
	expectConfig(t, got, err, Config{})

	write(t, "../"+FileName, "charts: {path: charts/app, values: v.yaml}")
	got, err = Discover("app", nil)
	expectConfig(t, got, err, Config{
		Path: "../" + FileName, Charts: []Chart{{Path: "app", Values: []string{"../v.yaml"}}},
	})
}

func FuzzParse(f *testing.F) {
	f.Add(documentedExample(f))
	f.Add("charts: [&a {path: a}, {<<: [*a], path: b}]")
	for content := range mistakes() {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		config, err := parse(FileName, []byte(content), testRules())
		if err != nil {
			if !strings.HasPrefix(err.Error(), FileName+":") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for _, chart := range config.Charts {
			if config.Chart(chart.Path).Path == "" {
				t.Errorf("the chart %q cannot be looked up", chart.Path)
			}
		}
		for _, ignore := range config.Ignore {
			if ignore.Rule == "" || strings.TrimSpace(ignore.Reason) == "" {
				t.Errorf("accepted %+v", ignore)
			}
		}
	})
}
