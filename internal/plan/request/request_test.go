package request

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/render"
)

func TestFlagsWinOverTheConfiguredTargets(t *testing.T) {
	configured := &config.Config{PodSecurity: "baseline", Targets: []config.Target{
		{Name: "prod", Context: "p", PodSecurity: "restricted"}, {Name: "old", KubeVersion: "1.34"},
		{KubeVersion: "v1.35.1"},
	}}
	blank, prod := plan.Target{Blank: true}, plan.Target{Connection: plan.Connection{Context: "p"}}
	inFile := plan.Target{Connection: plan.Connection{Context: "p", Kubeconfig: "k"}}
	old := plan.Cluster{Target: blank, Minor: 34, PodSecurity: "baseline"}
	newer := plan.Cluster{Target: blank, Minor: 35, GitVersion: "v1.35.1", PodSecurity: "baseline"}
	for name, test := range map[string]struct {
		flags  plan.Cluster
		target string
		want   []plan.Cluster
	}{
		"no flags": {want: []plan.Cluster{{Target: prod, PodSecurity: "restricted"}, old, newer}},
		"by name":  {target: "old", want: []plan.Cluster{old}},
		"a snapshot": {
			flags: plan.Cluster{Target: plan.Target{Snapshot: "s", Connection: prod.Connection}},
			want:  []plan.Cluster{{Target: plan.Target{Snapshot: "s"}, PodSecurity: "baseline"}},
		},
		"a kubeconfig": {
			flags: plan.Cluster{Target: plan.Target{Connection: plan.Connection{Kubeconfig: "k"}}},
			want:  []plan.Cluster{{Target: inFile, PodSecurity: "restricted"}, old, newer},
		},
		"a version and a level": {
			flags: plan.Cluster{Minor: 36, PodSecurity: "privileged"},
			want: []plan.Cluster{{Target: prod, Minor: 36, PodSecurity: "privileged"},
				{Target: blank, Minor: 36, PodSecurity: "privileged"}},
		},
	} {
		settings := Settings{Config: configured, Cluster: test.flags, Target: test.target}
		if got, err := settings.Clusters(blank); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, test.want)
		}
	}
	settings := Settings{Config: configured, Target: "prd"}
	if _, err := settings.Clusters(blank); err == nil || !strings.Contains(err.Error(), "prod") {
		t.Errorf("an unknown target: %v", err)
	}
}

func TestPlansLayerTheValues(t *testing.T) {
	settings := Settings{Namespace: "fallback", Helm: []int{3}, Config: &config.Config{Charts: []config.Chart{
		{Path: "shop", Release: "configured", Namespace: "retail", Values: []string{"configured.yaml"}},
	}}}
	settings.Release.Options.Release = "flag"
	settings.Release.Chart.Values = render.Values{
		Files: []string{"flag.yaml", "-", "https://example.com/v.yaml"}, SetFile: []string{"a=a.txt,b.c=b.txt"},
	}
	job := Job{Chart: settings.Chart("./shop", "ci.yaml"), Cluster: plan.Cluster{CRDs: []string{"crds"}}}
	made := settings.Plans(job)[0]
	if options := made.Ops[0].Release.Options; options.Release != "flag" || options.Namespace != "retail" {
		t.Errorf("options: %+v", options)
	}
	want := []string{"crds", "./shop", "configured.yaml", "ci.yaml", "flag.yaml", "a.txt", "b.txt"}
	if got := LocalInputs(made); !slices.Equal(got, want) {
		t.Errorf("inputs: got %q, want %q", got, want)
	}
}

func TestFromAndApplyCRDsAreOperations(t *testing.T) {
	settings := Settings{Helm: []int{3, 4}, Config: &config.Config{}, ApplyCRDs: true, Extras: plan.Extras{FixDir: "f"}}
	settings.Release.Options.ReuseValues = true
	var got []string
	for _, made := range settings.Plans(Job{Chart: settings.Chart("new"), From: new(settings.Chart("old"))}) {
		for _, op := range made.Ops {
			release := op.Release
			got = append(got, fmt.Sprint(op.Role, " ", op.Action, " of ", release.Chart.Name(), " by ", release.Helm,
				", wait ", release.Options.Wait, ", reuse ", release.Options.ReuseValues))
		}
		got = append(got, filepath.ToSlash(made.Extras.FixDir))
	}
	want := []string{
		"setup deploy of old by 3, wait true, reuse false", "prelude apply of new by 3, wait false, reuse true",
		"checked deploy of new by 3, wait false, reuse true", "f/helm3",
		"setup deploy of old by 4, wait true, reuse false", "prelude apply of new by 4, wait false, reuse true",
		"checked deploy of new by 4, wait false, reuse true", "f/helm4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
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
		next := render.Source{Ref: test.next, Version: "2", Password: "secret"}
		source := From{Ref: test.from, Version: "1"}.source(next)
		if source.Ref != test.from || source.Version != "1" || (source.Password != "") != test.shared {
			t.Errorf("%+v: got %+v", test, source)
		}
	}
}
