package judge_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// ruleCases is the table of all rules.
var ruleCases = slices.Concat(refusalCases, chartCases, crdCases, clusterCases, lifecycleCases, harmCases)

type ruleCase struct {
	name  string
	given *evidence.Evidence
	// made stands in for given where the rule's draft is made outside the rules.
	made []rules.Draft
	want []string
}

// when starts a case. As it is, it expects no finding.
func when(name string, facts ...fact) ruleCase { return ruleCase{name: name, given: given(facts...)} }

func made(name string, draft rules.Draft) ruleCase {
	return ruleCase{name: name, made: []rules.Draft{draft}}
}

// finds expects one more finding. The head is "severity rule object field", less what the finding lacks.
// Each of the parts must be in its message, hint or schema.
func (c ruleCase) finds(head string, parts ...string) ruleCase {
	c.want = append(c.want, strings.Join(append([]string{head}, parts...), "\n"))
	return c
}

func describe(draft rules.Draft) (head, text string) {
	name := ""
	if draft.Object != nil {
		name = draft.Object.String()
	}
	head = strings.Join(strings.Fields(fmt.Sprintln(draft.Severity, draft.Rule, name, draft.Field)), " ")
	return head, strings.Join([]string{draft.Message, draft.Hint, draft.Schema + draft.SchemaFile, draft.Detail}, " | ")
}

func (c ruleCase) run(t *testing.T) {
	drafts := c.made
	if c.given != nil {
		drafts = findingsOfData(t, c.given)
	}
	matches, got := len(drafts) == len(c.want), ""
	for i, draft := range drafts {
		head, text := describe(draft)
		got += fmt.Sprintf("\n\t%s: %s", head, text)
		if matches {
			want := strings.Split(c.want[i], "\n")
			lacks := func(part string) bool { return !strings.Contains(text, part) }
			matches = head == want[0] && !slices.ContainsFunc(want[1:], lacks)
		}
	}
	if !matches {
		t.Errorf("want %q, got:%s", c.want, got)
	}
}

// findingsOfData also shows that the rules only read, and need nothing that JSON cannot carry.
func findingsOfData(t *testing.T, e *evidence.Evidence) []rules.Draft {
	encode := func(value any) string { return string(must(json.Marshal(value))) }
	before := encode(e)
	drafts := judge.Findings(e)
	if after := encode(e); after != before {
		t.Errorf("a rule changed the evidence\nfrom %s\nto   %s", before, after)
	}
	var decoded evidence.Evidence
	if err := json.Unmarshal([]byte(before), &decoded); err != nil {
		t.Fatal(err)
	}
	if first, second := encode(drafts), encode(judge.Findings(&decoded)); first != second {
		t.Errorf("a round trip through JSON changed the findings\nfrom %s\nto   %s", first, second)
	}
	return drafts
}

func TestRules(t *testing.T) {
	for _, c := range ruleCases {
		t.Run(c.name, c.run)
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	fires := map[string]bool{}
	for _, c := range ruleCases {
		for _, want := range c.want {
			fires[strings.Fields(want)[1]] = true
		}
	}
	for _, rule := range rules.Rules() {
		if !fires[rule.Name] {
			t.Errorf(`no case makes the rule %s fire. Add one to a table in internal/judge/cases_*_test.go, such as
	when("what is wrong", write("Service web {spec: {type: Odd}}")).
		finds("warning %[1]s Service demo/web spec.type", "words of the message or hint"),
and a harmless twin without finds. The helpers are in facts_test.go.`, rule.Name)
		}
	}
}

func TestEvidenceAndPlanHoldNoClient(t *testing.T) {
	// A RawExtension is filled with JSON alone.
	seen := map[reflect.Type]bool{reflect.TypeFor[any](): true, reflect.TypeFor[runtime.RawExtension](): true}
	var walk func(where string, typ reflect.Type)
	walk = func(where string, typ reflect.Type) {
		// A time's zone is data, whatever it is made of.
		if seen[typ] || typ.PkgPath() == "time" {
			return
		}
		seen[typ] = true
		switch kind := typ.Kind(); {
		case kind == reflect.Func, kind == reflect.Chan, kind == reflect.Interface, kind == reflect.UnsafePointer,
			typ.PkgPath() == "sync", typ.PkgPath() == "sync/atomic":
			t.Errorf("%s is a %s, which is not plain data", where, typ)
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				walk(where+"."+field.Name, field.Type)
			}
		case kind == reflect.Map:
			walk(where, typ.Key())
			walk(where, typ.Elem())
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
			walk(where, typ.Elem())
		}
	}
	walk("Evidence", reflect.TypeFor[evidence.Evidence]())
	walk("Plan", reflect.TypeFor[plan.Plan]())
}
