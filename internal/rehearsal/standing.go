package rehearsal

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/ties"
	"github.com/chartcheck/chartcheck/render"
)

type releaseKey struct{ kind, namespace, name string }

func keyOf(op plan.Op) releaseKey {
	return releaseKey{
		cmp.Or(op.Entry, &plan.Entry{}).Kind, op.Release.Options.StorageNamespace, op.Release.Options.Release,
	}
}

// provenance is where the state of a release has come from.
type provenance int

const (
	nowhere provenance = iota
	onTarget
	replayed
	// sketched has the release's objects, but nothing that Helm could upgrade.
	sketched
)

// standing is how a release stood before its Checked operation.
type standing struct {
	origin provenance
	// isAssumed says that a live target lacks it, and that the list is taken to install it.
	isAssumed bool
	// base names the commit of its Baseline.
	base string
	// failure says why that did not deploy, and unavailable why it could not be tried.
	failure     string
	unavailable error
	// unbuilt are the objects that are in its stored manifest only because the rehearsal went on.
	unbuilt []finding.Object
	// needs are an unchanged release's, and old its faults on the base. They are nil where they are not known.
	needs *ties.Needs
	old   sets.Set[string]
	// stillFails is an error among those that it has after the change too.
	stillFails string
	// objects and version are those that a Sync had, as it keeps no record.
	objects []*render.Object
	version string
	begun   begun
	// applied are those that it has after its Checked operation.
	applied sets.Set[finding.Object]
}

func (a *attempt) standingOf(op plan.Op) *standing {
	if a.standings[keyOf(op)] == nil {
		a.standings[keyOf(op)] = &standing{}
	}
	return a.standings[keyOf(op)]
}

func (s *standing) forgive(journal []*evidence.Entry) {
	for _, entry := range journal {
		if entry.Verb == render.VerbBuild {
			s.unbuilt = append(s.unbuilt, entry.ID())
		}
	}
}

func (s *standing) remember(out *deploy.Outcome) {
	if s.objects = out.Objects; out.Main.Chart != nil {
		s.version = out.Main.Chart.Version
	}
}
