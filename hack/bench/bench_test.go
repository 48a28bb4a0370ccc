package main

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyPassesAreTimed(t *testing.T) {
	for report, want := range map[string]string{
		`{"results": [{"verdict": "fail"}]}`:      `is "fail"`,
		`{"results": [{"verdict": "unchecked"}]}`: `is "unchecked"`,
		`{"results": []}`:                         "0 results, not 1",
		`Error: no such chart`:                    "no such chart",
	} {
		if _, err := passedObjects([]byte(report), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", report, err, want)
		}
	}
	objects, err := passedObjects([]byte(
		`{"results": [{"verdict": "pass", "objects": 2}, {"verdict": "pass", "objects": 3}]}`), 2)
	if objects != 5 || err != nil {
		t.Errorf("got %d, %v, want 5 objects", objects, err)
	}
}

func TestGoalsAreJudgedOnMedians(t *testing.T) {
	var out strings.Builder
	p := &page{out: &out}
	odd := &contender{times: []time.Duration{900, 10, 20}}
	even := &contender{times: []time.Duration{50, 10, 900, 30}}
	p.addRatioGoal("fast", odd, even, 1)
	p.addRatioGoal("slow", even, odd, 1)
	p.addRatioGoal("no baseline", odd, &contender{missing: "no helm"}, 1)
	if err := p.printGoals(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| fast | 0.50× | 1.00× | met |",
		"| slow | 2.00× | 1.00× | **missed** |",
		"| no baseline | not measured | 1.00× | not measured |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no row %q in:\n%s", want, &out)
		}
	}
}

func TestJSONSchemaKeepsOnlyWhatTheKindUses(t *testing.T) {
	got, err := jsonSchemaOf([]byte(`{"components": {"schemas": {
		"Pod": {"x-kubernetes-group-version-kind": [{"version": "v1", "kind": "Pod"}],
			"$ref": "#/components/schemas/Spec"},
		"Spec": {"type": "array", "items": {"$ref": "#/components/schemas/Spec"}},
		"Unused": {}}}}`), schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	if err != nil || !strings.Contains(string(got), `"type":["array","null"]`) ||
		strings.Contains(string(got), "Unused") {
		t.Errorf("got %s, %v", got, err)
	}
}
