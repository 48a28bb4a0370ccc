package parity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

const objects = `{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {"{{ .Values.key }}": text}}
---
{apiVersion: v1, kind: ConfigMap, data: {text: "{{ .Values.hook }}"}, metadata: {name: hook, annotations: {
  helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded}}}
`

const trueDiff = `--- /dev/null
+++ ConfigMap default/plain
@@ -0,0 +1,12 @@
+apiVersion: v1
+data:
+  good: text
+kind: ConfigMap
+metadata:
+  annotations:
+    meta.helm.sh/release-name: demo
+    meta.helm.sh/release-namespace: default
+  labels:
+    app.kubernetes.io/managed-by: Helm
+  name: plain
+  namespace: default
`

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func commandWith(t *testing.T, values string) Command {
	dir := t.TempDir()
	err := os.CopyFS(filepath.Join(dir, "chart"), fstest.MapFS{
		"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: demo, version: 1.0.0}")},
		"templates/objects.yaml": {Data: []byte(objects)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return must(Parse([]string{"demo", "chart", "--set", values}, dir, dir))(t)
}

func blaming(name string) finding.Result {
	return finding.Result{Findings: []finding.Finding{{Severity: finding.Error, Object: &finding.Object{Name: name}}}}
}

// The scenarios show that true results pass. This shows that false ones do not.
func TestFalseResultsAreCaught(t *testing.T) {
	pool := &Pool{Blank: sandbox.Options{Program: testenv.Program(t)}}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
	for name, test := range map[string]struct {
		values string
		result finding.Result
		want   string
	}{
		"a true pass":     {"key=good", finding.Result{Diff: trueDiff}, ""},
		"a true error":    {"key=not good", blaming("plain"), ""},
		"a false pass":    {"key=not good", finding.Result{}, "chartcheck has no error, and Helm fails"},
		"a false error":   {"key=good", blaming("plain"), "Helm succeeds, and chartcheck has the error"},
		"another's error": {"key=not good", blaming("other"), "Helm fails on something that chartcheck does not blame"},
		"a false diff":    {"key=other", finding.Result{Diff: trueDiff}, "--diff differs"},
	} {
		t.Run(name, func(t *testing.T) {
			results := []finding.Result{test.result, test.result}
			results[0].Helm, results[1].Helm = "3", "4"
			for i, got := range must(pool.Compare(t.Context(), nil, commandWith(t, test.values), results))(t) {
				if !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") {
					t.Errorf("with Helm %s the disparity is %q, want %q", results[i].Helm, got, test.want)
				}
			}
		})
	}

	t.Run("another hook, and so another record", func(t *testing.T) {
		run := &trial{cluster: must(pool.take(t.Context(), pool.Blank))(t), blank: true}
		defer func() { _ = pool.giveBack(run.cluster) }()
		first, second := commandWith(t, "key=good,hook=first"), commandWith(t, "key=good,hook=second")
		must(run.prepare(t.Context(), 3, first))(t)
		helm := must(run.cluster.Helm(t.Context(), 3, first))(t)
		must(run.prepare(t.Context(), 3, second))(t)
		rendered := must(run.cluster.render(t.Context(), 3, second))(t)
		difference := must(compareStored(helm, rendered))(t)
		for _, want := range []string{"text: second", "hook: second"} {
			if !strings.Contains(difference, want) {
				t.Errorf("the difference lacks %q:\n%s", want, difference)
			}
		}
	})
}
