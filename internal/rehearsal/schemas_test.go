package rehearsal

import (
	"maps"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func TestAListAndAMutatingPolicyNeedNoSecondSandbox(t *testing.T) {
	t.Parallel()
	session, dir := newSession(t), t.TempDir()
	for _, each := range [][2]string{
		{"a list", "invalid-manifest"}, {"a mutating policy", ""}, {"a mutation too far", "invalid-object"},
	} {
		edited := soundWorkspace()
		maps.Copy(edited, edits()[each[0]])
		edited["cluster webhook"] = ""
		if result := session.check(t, edited.plan(t, dir, "")); faults(result) != each[1] || session.boots != 1 {
			t.Errorf("%s, in sandbox %d: want %q, got %s", each[0], session.boots, each[1], asJSON(t, result))
		}
	}
}

func TestAMutatingPolicyWithParametersCanBeCheckedAgain(t *testing.T) {
	t.Parallel()
	session, dir, saved := newSession(t), t.TempDir(), soundWorkspace()
	saved["cluster webhook"], saved["crd"] = "", widgets("type: integer, maximum: 5")
	saved["cluster mutation"] = joined(settings("name: limit", "a"), resizing(
		"paramKind: {apiVersion: v1, kind: ConfigMap}, ",
		"paramRef: {name: limit, namespace: default, parameterNotFoundAction: Deny}, "))
	for range 3 {
		if result := session.check(t, saved.plan(t, dir, "")); faults(result) != "invalid-object" {
			t.Errorf("got %s, want the Widget too large", asJSON(t, result))
		}
	}
	if session.boots != 3 {
		t.Errorf("3 checks took %d sandboxes, though the server stops following the parameters", session.boots)
	}
}

func TestACRDThatLosesItsNameJudgesNothing(t *testing.T) {
	t.Parallel()
	session, dir, saved := newSession(t), t.TempDir(), soundWorkspace()
	saved["cluster webhook"], saved["cluster mutation"] = "", resizing("", "")
	saved["chart widget"] = strings.Replace(listedWidget, ", colour: red", "", 1)
	for _, plural := range []string{"gadgets", "zidgets"} {
		loser := strings.Replace(crdText(plural, "Widget", "Namespaced", "type: string"), "size", "colour", 1)
		saved["crd"] = joined(widgets("type: integer"), loser)
		if result := session.check(t, saved.plan(t, dir, "")); result.Count(finding.Error) > 0 {
			t.Errorf("beside %s: %s", plural, asJSON(t, result))
		}
	}
}

func TestAListNamesTheItemWhoseCRDComesTooLate(t *testing.T) {
	t.Parallel()
	result := newSession(t).check(t, onBlank(templates(widgets("type: integer"), listedWidget).chart(t), 3))
	if faults(result) != "unknown-kind" || !strings.Contains(result.Findings[0].Message, "does not serve Widget") {
		t.Errorf("got %s, want the Widget named", asJSON(t, result))
	}
}
