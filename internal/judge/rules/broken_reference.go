package rules

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

func brokenReference() rule {
	return rule{
		name:    "broken-reference",
		summary: "An object names something that is not there when it is needed.",
		meaning: `The server stores a reference without following it: a Pod's Secrets, ConfigMaps, keys, claims
and named ports, a Service's selector and target ports, an Ingress's backends, a binding's role and accounts, an
autoscaler's target. Nothing is reported that the cluster has, that a custom resource or an annotation asks for,
or that a workload of the release has the right to make. It is a note where an unknown operator might make it, and
on a blank cluster for what the user is expected to supply. Where Helm would wait for the Pod, it is an
endless-wait.`,
		fix: `Correct the name, add the object to the chart, or mark the reference optional. --objects supplies what a
blank cluster lacks.`,

		check: checkReferences,
	}
}

func checkReferences(e *inquiry) (drafts []Draft) {
	for _, lack := range e.Needs.Lacks {
		drafts = append(drafts, explainLack(e, lack))
	}
	return drafts
}

func explainLack(e *inquiry, lack evidence.Lack) Draft {
	entry, path := e.Journal[lack.Entry], lack.Path
	if lack.Part != nil {
		path = lack.Part.Path
	}
	doubt, outcome := doubtOf(e, lack), outcomeOf(lack)
	severity, isEndless := finding.Warning, lack.IsAwaited &&
		(lack.Cause != evidence.Nowhere || !e.Listed && !lack.IsUnsure)
	if doubt != "" {
		severity, outcome = finding.Note, doubt
	} else if isEndless {
		severity, outcome = finding.Error, outcome+", and "+e.Terms.Name()+" would wait and time out"
	}
	draft := about(severity, entry.Object, path, "%s%s", whatIsLacked(lack), outcome).hint("%s", remedyOf(e, lack))
	if draft.Explains, draft.Lack = entry, &lack; severity == finding.Error {
		draft = e.endless(draft, entry)
	}
	if lack.Cause == evidence.Nowhere && lack.Use != workload.Selected {
		draft.Want = finding.WantsObject
	}
	// A team that makes the rule an error means what is known to be broken.
	draft.KeepsSeverity = doubt != ""
	return draft
}

// doubtOf says why a lack may be none, or is "".
func doubtOf(e *inquiry, lack evidence.Lack) string {
	runs, _ := workload.Of(e.Journal[lack.Entry].Stored)
	switch {
	case lack.Maker != "":
		return ", unless " + lack.Maker + " adds it"
	case runs != nil && runs.Replicas == 0:
		return ", but it runs no Pods for now"
	case lack.IsUnsure && !isOwnSlip(e, lack):
		return ", so the cluster must have it"
	case lack.Use == workload.Subject && lack.Twin == "" && (lack.IsGiven || hasOtherSubjects(e, lack)):
		return ", so this subject has no effect until it is made"
	}
	return ""
}

// isOwnSlip is true of a name that nobody but the chart is likely to supply.
func isOwnSlip(e *inquiry, lack evidence.Lack) bool {
	scalesOwn := lack.Use == workload.Scaled && strings.HasPrefix(lack.Name+"-", e.Options.Release+"-")
	return !lack.IsGiven && (lack.Twin != "" || scalesOwn)
}

func hasOtherSubjects(e *inquiry, lack evidence.Lack) bool {
	subjects, _ := e.Journal[lack.Entry].Stated.Object["subjects"].([]any)
	return len(subjects) > len(lists.Filter(e.Needs.Lacks, func(other evidence.Lack) bool {
		return other.Entry == lack.Entry && other.Use == workload.Subject
	}))
}

func partName(lack evidence.Lack) string {
	if lack.Use == workload.Backend || lack.Use == workload.Selected {
		return "port"
	}
	return "key"
}

func whatIsLacked(lack evidence.Lack) string {
	target := lack.Kind + " " + lack.Name
	switch {
	case lack.Use == workload.Selected && lack.Part != nil:
		return fmt.Sprintf("no Pod that it selects has a port named %q", lack.Part.Name)
	case lack.Use == workload.Selected && lack.IsUnsure:
		return fmt.Sprintf("the release has no Pod with the labels %s", labels.Set(lack.Selector))
	case lack.Use == workload.Selected:
		return fmt.Sprintf("no Pod has the labels %s", labels.Set(lack.Selector))
	case lack.Part != nil && lack.Cause == evidence.Late:
		return fmt.Sprintf("%s gets its key %q only later in the deploy", target, lack.Part.Name)
	case lack.Part != nil:
		return fmt.Sprintf("%s has no %s %q", target, partName(lack), lack.Part.Name)
	case lack.Cause == evidence.Late && lack.Through != "":
		return "it needs " + target + ", which comes of " + lack.Through + ", and the release makes that only later"
	case lack.Cause == evidence.Late:
		return "it needs " + target + ", which the release makes only later"
	case lack.Cause == evidence.CleanedUp:
		return "it needs " + target + ", a hook that has been deleted by then"
	case lack.IsUnsure:
		return target + " is not in the release"
	}
	return target + " is in neither the release nor the cluster"
}

func outcomeOf(lack evidence.Lack) string {
	if lack.Use == workload.Selected && lack.Part != nil {
		return ", so that port gets no endpoints"
	}
	return ", so " + map[workload.Use]string{
		workload.Env: "its Pods cannot start", workload.Volume: "its Pods cannot start",
		workload.Backend: "requests to this backend fail", workload.Role: "the binding grants nothing",
		workload.Subject: "no account gets these rights", workload.Scaled: "nothing is scaled",
		workload.Selected: "it gets no endpoints",
	}[lack.Use]
}

func remedyOf(e *inquiry, lack evidence.Lack) string {
	switch {
	case lack.Cause == evidence.Late:
		return cmp.Or(e.Terms.MakeEarlier,
			"make "+cmp.Or(lack.Through, lack.Name)+" a hook that runs earlier, or run this later")
	case lack.Through != "":
		return lack.Through + " has the right to make it, but runs only after the wait; if it does, run it earlier"
	case lack.Cause == evidence.CleanedUp:
		return "take hook-succeeded out of its delete policy, or give the hook a copy of its own"
	case lack.Use == workload.Selected && lack.Part == nil:
		return "make the selector agree with the Pod labels of " + cmp.Or(lack.Twin, "the workload that is meant")
	case lack.Twin != "":
		return fmt.Sprintf("the release has %s; did you mean that?", lack.Twin)
	case len(lack.Offered) > 0:
		return fmt.Sprintf("add the %s, or use one of: %s", partName(lack), some(lack.Offered, 6))
	case lack.Part != nil:
		return "add the " + partName(lack) + ", or correct its name"
	case lack.IsUnsure:
		return "correct the name, or give the object with --objects if the cluster is to have it"
	}
	return "correct the name, add the object to the chart, or create it first"
}

// SuppliedTooLate says of a broken reference that the release which would mend it waits for this one.
func SuppliedTooLate(f *finding.Finding, release string) {
	f.Message += "; release " + release + " may bring it, but only once the wait for these Pods has ended"
	if f.Hint = "deploy " + release + " first"; f.Severity == finding.Note {
		f.Prominent = true
	}
}
