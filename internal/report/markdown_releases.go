package report

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// maxLeftOut is the room for the names of the diffs that do not fit.
const maxLeftOut = 4_000

// releaseRows puts the passes last, so that they are the first to be cut.
func releaseRows(d digest) []string {
	var faults, passes []string
	severalMajors := len(d.scenarios) < len(d.results)
	for _, result := range d.results {
		name, _, _ := strings.Cut(result.Target, ", ")
		if severalMajors {
			name += ", Helm " + major(result.Helm)
		}
		cells := []string{tableCell(name), tableCell(releaseName(result)), result.Action, tableCell(versions(result))}
		row := "| " + strings.Join(append(cells, effectCounts(result)...), " | ") + " | " + tableCell(start(result))
		if verdict := verdictOf(result); verdict == finding.Pass {
			passes = append(passes, row+" | pass |\n")
		} else {
			faults = append(faults, row+" | **"+string(verdict)+"** |\n")
		}
	}
	return slices.Concat(faults, passes)
}

func releaseRemarks(d digest) (pieces []string) {
	for _, result := range d.results {
		if result.ReachedBy != "" {
			pieces = append(pieces,
				"\n"+codeSpan(label(result))+" is unchanged, but reached by "+codeSpan(result.ReachedBy)+".\n")
		}
		if verdictOf(result) == finding.Skipped {
			pieces = append(pieces, "\n**Skipped** "+codeSpan(label(result))+"\n\n"+codeBlock(Inert(result.Reason)))
		}
	}
	return pieces
}

// placedEffect is an effect with the results that have just that.
type placedEffect struct {
	finding.Effect
	results []*finding.Result
}

// weight puts first what is hardest to undo.
func (e placedEffect) weight() int {
	switch {
	case e.Action == finding.Delete:
		return 0
	case e.Object.Kind == "CustomResourceDefinition":
		return 1
	case e.Action == finding.Update:
		return 2
	}
	return 3
}

func (e placedEffect) title() string {
	var targets []string
	for _, result := range e.results {
		if name, _, _ := strings.Cut(result.Target, ", "); !slices.Contains(targets, name) {
			targets = append(targets, name)
		}
	}
	return fmt.Sprintf("%s %s (%s on %s)", e.Action, e.Object, e.results[0].Release, strings.Join(targets, ", "))
}

func (e placedEffect) folded() string {
	// The summary names the object.
	_, hunks, _ := strings.Cut(e.Diff, "\n@@")
	diff := Inert("@@" + hunks)
	fence := fenceFor(diff, "```")
	title := html.EscapeString(clip(oneLine(e.title()), maxCodeSpan))
	return "\n<details><summary><code>" + title + "</code></summary>\n\n" +
		fence + "diff\n" + diff + "\n" + fence + "\n\n</details>\n"
}

func placedEffects(d digest) (effects []placedEffect) {
	var all []placedEffect
	for _, result := range d.results {
		for _, effect := range result.Effects {
			all = append(all, placedEffect{effect, []*finding.Result{result}})
		}
	}
	type key struct {
		finding.Effect
		release string
	}
	for _, alike := range lists.GroupBy(all, func(e placedEffect) key { return key{e.Effect, e.results[0].Release} }) {
		merged := placedEffect{Effect: alike[0].Effect}
		for _, each := range alike {
			merged.results = append(merged.results, each.results...)
		}
		effects = append(effects, merged)
	}
	slices.SortStableFunc(effects, func(a, b placedEffect) int { return cmp.Compare(a.weight(), b.weight()) })
	return effects
}

// diffs adds each that fits whole, and names the others.
func (m *markdownPage) diffs(d digest) {
	effects := placedEffects(d)
	if len(effects) == 0 {
		return
	}
	m.text.WriteString("\n### Changes\n")
	churn, onlyChurn := 0, 0
	var leftOut []string
	for _, effect := range effects {
		if churn += effect.Churn; effect.Diff == "" {
			onlyChurn++
		} else if piece := effect.folded(); m.text.Len()+len(piece) <= maxMarkdown-maxLeftOut {
			m.text.WriteString(piece)
		} else {
			leftOut = append(leftOut, "- "+codeSpan(effect.title())+"\n")
		}
	}
	if churn > 0 {
		fmt.Fprintf(&m.text, "\nNot shown: %s to version labels and checksums, and %s with no other change.\n",
			counted(churn, "change"), counted(onlyChurn, "object"))
	}
	if len(leftOut) > 0 {
		fmt.Fprintf(&m.text, "\n**%s left out** to fit GitHub's size limit; `--diff` prints them:\n\n",
			counted(len(leftOut), "diff"))
		m.fill(leftOut, maxMarkdown, "diff name")
	}
}
