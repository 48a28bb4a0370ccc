package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func checkForgotten(e *inquiry) []Draft {
	forgotten, again := e.Values.Forgotten, e.Values.GivenAgain
	if len(forgotten) == 0 {
		return nil
	}
	draft := general(finding.Warning, "the upgrade is given values, so Helm forgets these of the last release: %s",
		some(namesOf(forgotten), 5)).
		hint("pass them again (helm get values %s shows them), or add --reset-then-reuse-values; "+
			"--reset-values says that they are to go", helmName(e))
	// Who passes the same values each time has taken these out.
	if e.IsReplayed || again > len(forgotten) {
		draft.Severity, draft.KeepsSeverity = finding.Note, true
	}
	draft.Setting = &evidence.Setting{Path: forgotten[0]}
	return []Draft{draft.detail(strings.Join(namesOf(forgotten), "\n"))}
}

func checkSkippedDefaults(e *inquiry) []Draft {
	skipped := e.Values.SkippedDefaults
	if len(skipped) == 0 {
		return nil
	}
	draft := general(finding.Warning, "reusing the values leaves out defaults that are new in the chart: %s",
		some(namesOf(skipped), 5)).hint("set them, or use --reset-then-reuse-values in place of --reuse-values")
	draft.Setting = &evidence.Setting{Path: skipped[0], File: evidence.Defaults}
	return []Draft{draft}
}

func namesOf(paths []fieldpath.Path) (names []string) {
	for _, path := range paths {
		names = append(names, path.String())
	}
	return names
}
