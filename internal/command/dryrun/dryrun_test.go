package dryrun

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
	"github.com/chartcheck/chartcheck/render"
)

func TestFlagsWinOverTheConfiguredTargets(t *testing.T) {
	configured := &config.Config{PodSecurity: "baseline", Targets: []config.Target{
		{Name: "prod", Context: "p", PodSecurity: "restricted"}, {Name: "old", KubeVersion: "1.34"}, {KubeVersion: "v1.35.1"},
	}}
	blank, prod := plan.Target{Blank: true}, plan.Target{Connection: plan.Connection{Context: "p"}}
	inFile := plan.Target{Connection: plan.Connection{Context: "p", Kubeconfig: "k"}}
	old := rehearsal.Cluster{Target: blank, Minor: 34, PodSecurity: "baseline"}
	newer := rehearsal.Cluster{Target: blank, Minor: 35, GitVersion: "v1.35.1", PodSecurity: "baseline"}
	for name, test := range map[string]struct {
		flags  rehearsal.Cluster
		target string
		want   []rehearsal.Cluster
	}{
		"no flags": {want: []rehearsal.Cluster{{Target: prod, PodSecurity: "restricted"}, old, newer}},
		"by name":  {target: "old", want: []rehearsal.Cluster{old}},
		"a snapshot": {
			flags: rehearsal.Cluster{Target: plan.Target{Snapshot: "s", Connection: prod.Connection}},
			want:  []rehearsal.Cluster{{Target: plan.Target{Snapshot: "s"}, PodSecurity: "baseline"}},
		},
		"a kubeconfig": {
			flags: rehearsal.Cluster{Target: plan.Target{Connection: plan.Connection{Kubeconfig: "k"}}},
			want:  []rehearsal.Cluster{{Target: inFile, PodSecurity: "restricted"}, old, newer},
		},
		"a version and a level": {
			flags: rehearsal.Cluster{Minor: 36, PodSecurity: "privileged"},
			want:  []rehearsal.Cluster{{Target: prod, Minor: 36, PodSecurity: "privileged"}, {Target: blank, Minor: 36, PodSecurity: "privileged"}},
		},
	} {
		settings := Settings{Config: configured, Flags: rehearsal.Request{Cluster: test.flags}, Target: test.target}
		if got, err := settings.Clusters(blank); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, test.want)
		}
	}
	settings := Settings{Config: configured, Target: "prd"}
	if _, err := settings.Clusters(blank); err == nil || !strings.Contains(err.Error(), "prod") {
		t.Errorf("an unknown target: %v", err)
	}
}

func TestRequestLayersTheValues(t *testing.T) {
	settings := Settings{Namespace: "fallback", Config: &config.Config{Charts: []config.Chart{
		{Path: "shop", Release: "configured", Namespace: "retail", Values: []string{"configured.yaml"}},
	}}}
	settings.Flags.Options.Release = "flag"
	settings.Flags.Chart.Values = render.Values{Files: []string{"flag.yaml", "-", "https://example.com/v.yaml"}, SetFile: []string{"a=a.txt,b.c=b.txt"}}
	request := settings.Request("./shop", rehearsal.Cluster{CRDs: []string{"crds"}}, "ci.yaml")
	if request.Options.Release != "flag" || request.Options.Namespace != "retail" {
		t.Errorf("options: %+v", request.Options)
	}
	want := []string{"crds", "./shop", "configured.yaml", "ci.yaml", "flag.yaml", "a.txt", "b.txt"}
	if got := localInputs(request); !slices.Equal(got, want) {
		t.Errorf("inputs: got %q, want %q", got, want)
	}
}

// scripted gives each Helm major its result.
type scripted map[int]finding.Result

func (s scripted) Run(_ context.Context, request rehearsal.Request) finding.Result {
	return s[request.Helm]
}
func (s scripted) Close() error { return nil }

func TestCheckComparesTheMajors(t *testing.T) {
	fault := func(severity finding.Severity, rule, message string) finding.Finding {
		return finding.Finding{Severity: severity, Rule: rule, Message: message, Object: &finding.Object{Kind: "Widget"}}
	}
	runner := scripted{
		3: {Findings: []finding.Finding{fault(finding.Note, "both", "one way"), fault(finding.Warning, "graver", ""), fault(finding.Error, "ignored", "")}},
		4: {Findings: []finding.Finding{fault(finding.Note, "both", "another way"), fault(finding.Error, "graver", "")}},
	}
	settings := Settings{Config: &config.Config{}, Helm: []int{3, 4}, Ignore: []string{"ignored"}}
	var got []string
	results := settings.Check(t.Context(), runner, rehearsal.Request{})
	for _, result := range results {
		got = append(got, string(result.Verdict))
		for _, f := range result.Findings {
			got = append(got, f.Rule+f.OnlyHelm)
		}
	}
	if want := []string{"pass", "both", "graver3", "fail", "both", "graver4"}; !slices.Equal(got, want) || results[0].Ignored != 1 {
		t.Errorf("got %q with %d ignored, want %q", got, results[0].Ignored, want)
	}

	runner = scripted{3: {Findings: []finding.Finding{fault(finding.Error, "some", "")}}, 4: {Error: "no server"}}
	if only := settings.Check(t.Context(), runner, rehearsal.Request{})[0].Findings[0].OnlyHelm; only != "" {
		t.Errorf("a finding was marked as only Helm %s's, though the other did not run", only)
	}
}

func TestFromKeepsCredentialsFromOtherRepositories(t *testing.T) {
	for _, test := range []struct {
		from, next string
		shared     bool
	}{
		{"oci://a.example/shop", "oci://a.example/shop", true},
		{"shop", "./shop", true},
		{"oci://b.example/shop", "oci://a.example/shop", false},
	} {
		source := From{Ref: test.from, Version: "1"}.source(render.Source{Ref: test.next, Version: "2", Password: "secret"})
		if source.Ref != test.from || source.Version != "1" || (source.Password != "") != test.shared {
			t.Errorf("%+v: got %+v", test, source)
		}
	}
}
