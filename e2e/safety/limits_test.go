package safety

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/sandbox"
)

func archive(t *testing.T, name string, content files) string {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	content["Chart.yaml"] = chartYAML(name)
	for _, path := range slices.Sorted(maps.Keys(content)) {
		must(t, writer.WriteHeader(&tar.Header{Name: name + "/" + path, Mode: 0o644, Size: int64(len(content[path]))}))
		_, err := writer.Write([]byte(content[path]))
		must(t, err)
	}
	must(t, writer.Close())
	return string(gzipped(t, packed.Bytes()))
}

// zeros are files of 4 MiB, each under Helm's own limit for one file.
func zeros(count int) files {
	content, block := files{}, string(make([]byte, 4<<20))
	for i := range count {
		content[fmt.Sprintf("files/%d", i)] = block
	}
	return content
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 12; level++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%sx]\n", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
	}
	return text
}

func TestLimits(t *testing.T) {
	t.Parallel()
	template := func(text string) files { return files{"templates/a.yaml": text} }
	const forever = "{{ range until 100000 }}{{ range until 100000 }}%s{{ end }}{{ end }}"
	deep := strings.Repeat("{a: ", 300) + "1" + strings.Repeat("}", 300)
	nested := files{}
	for i := range 3 {
		name := fmt.Sprintf("sub%d", i)
		nested["charts/"+name+".tgz"] = archive(t, name, files{"charts/inner.tgz": archive(t, "inner", zeros(2))})
	}
	// Status 1 is for what Helm itself refuses, and 2 for chartcheck's own limits.
	for name, test := range map[string]struct {
		chart  files
		flags  string
		status int
		says   string
	}{
		"archive bomb": {
			files{"charts/sub.tgz": archive(t, "sub", zeros(26))}, "", 1, "larger than the maximum",
		},
		"archives within archives": {nested, "--max-chart-size 20Mi", 2, "--max-chart-size"},
		"alias bomb in values":     {files{"values.yaml": aliasBomb()}, "", 1, "excessive aliasing"},
		"alias bomb in a template": {template(configMap("a", "b") + aliasBomb()), "", 1, "excessive aliasing"},
		"alias bomb in crds": {
			files{"crds/a.yaml": widgetCRD("strategy: None") + aliasBomb()}, "", 1, "excessive aliasing",
		},
		"endless loop": {template(fmt.Sprintf(forever, "")), "--max-time 4s", 2, "--max-time"},
		"endless output": {
			template(fmt.Sprintf(forever, strings.Repeat("x", 1000))), "--max-memory 300Mi", 2, "--max-memory",
		},
		"endless doubling": {
			template(`{{ $s := "x" }}{{ range until 99 }}{{ $s = cat $s $s }}{{ end }}`),
			"--max-memory 300Mi", 2, "--max-memory",
		},
		"one huge allocation": {template(`{{ repeat 1000000000 "x" }}`), "--max-memory 300Mi", 2, "--max-memory"},
		"endless include": {
			template(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), "", 1, "nested reference",
		},
		"a value that holds itself": {
			template(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`), "--max-memory 300Mi", 2, "memory",
		},
		"too many objects": {
			template("{{ range until 11 }}\n---\n" + configMap("c{{ . }}", "x") + "{{ end }}"),
			"--max-objects 10", 2, "--max-objects",
		},
		"too much text": {
			template(configMap("a", `{{ repeat 20000 "x" }}`)), "--max-rendered-size 10Ki", 2, "--max-rendered-size",
		},
		"deep object": {template(configMap("a", "b") + "extra: " + deep), "", 2, "--max-nesting"},
		"deep values": {files{"values.yaml": "a: " + deep}, "", 2, "--max-nesting"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.chart("chart", test.chart)
			u.run(strings.Fields("dryrun chart --no-cluster "+test.flags)...).want(test.status, test.says)
		})
	}
}

// These end a Go process at once, so only a worker's parent can report them.
func TestAnExhaustedHeapOrStack(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": `{{ repeat 100000000000000 "x" }}`})
	u.chart("deep", files{"templates/a.yaml": `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ quote $d }}`})
	u.run("ci", "chart").want(2, "grows without end")
	u.run("dryrun", "chart", "--no-cluster", "--debug").want(2, "grows without end")
	u.run("dryrun", "deep", "--no-cluster", "--max-memory", "0").want(2, "holds itself")
}

func TestPreflightGoesOnPastAStoredChartThatRunsAway(t *testing.T) {
	t.Parallel()
	record := func(name, template string) string {
		encode := base64.StdEncoding.EncodeToString
		release := fmt.Sprintf(`{"name": %q, "version": 1, "info": {"status": "deployed"}, "chart": {"metadata": {
			"name": "c", "version": "1.0.0"}, "templates": [{"name": "templates/a.yaml", "data": %q}]}}`,
			name, encode([]byte(template)))
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, data: {release: %s}, metadata: {namespace: default,
  name: sh.helm.release.v1.%s.v1, labels: {owner: helm, name: %[2]s, status: deployed, version: "1"}}}`,
			encode([]byte(encode([]byte(release)))), name)
	}
	target, u := newCluster(t, record("deep", `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ quote $d }}`)+"\n---\n"+
		record("old", "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: pods}")), newUser(t)
	u.env["KUBECONFIG"] = target.front(t, nil).kubeconfig
	_, newest := sandbox.EmbeddedMinors()
	u.run("preflight", "--to", fmt.Sprint("1.", newest), "--max-memory", "300Mi").
		want(0, "release deep would render", "grows without end", "PodSecurityPolicy pods")
}
