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

const (
	// maxLeftOut is the most room that is kept for the names of the diffs that do not fit.
	maxLeftOut = 24_000
	// maxFirstChoice is the size from which a diff waits until all smaller ones have their room.
	maxFirstChoice = 6_000
)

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
		for _, effect := range slices.Concat(result.Effects, result.Runs) {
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

// fold is a diff as the comment would show it, and as it would name it instead.
type fold struct {
	text, name string
	// rank is lower for what a reviewer can least do without.
	rank    int
	isShown bool
}

func (e placedEffect) fold() *fold {
	f := &fold{text: e.folded(), name: "- " + codeSpan(e.title()) + "\n", rank: e.weight()}
	runsPods := []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job"}
	if e.Action == finding.Update && slices.Contains(runsPods, e.Object.Kind) {
		f.rank = 0
	} else if len(f.text) > maxFirstChoice {
		f.rank += 4
	}
	return f
}

// choose shows the folds that fit the room beside the names of the others, by rank and then the smallest first.
func choose(folds []*fold, room int) {
	names := 0
	for _, f := range folds {
		names += len(f.name)
	}
	for _, f := range slices.SortedStableFunc(slices.Values(folds), func(a, b *fold) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(a.text), len(b.text)))
	}) {
		if f.isShown = len(f.text)+min(names-len(f.name), maxLeftOut) <= room; f.isShown {
			room, names = room-len(f.text), names-len(f.name)
		}
	}
}

// diffs adds those that fit whole, and names the others.
func (m *markdownPage) diffs(d digest) {
	var folds []*fold
	churn, onlyChurn := 0, 0
	for _, effect := range placedEffects(d) {
		if churn += effect.Churn; effect.Diff == "" {
			onlyChurn++
		} else {
			folds = append(folds, effect.fold())
		}
	}
	if len(folds)+churn > 0 {
		m.text.WriteString("\n### Changes\n")
	}
	const sentences = 300
	choose(folds, maxMarkdown-m.text.Len()-sentences)
	var leftOut []string
	for _, f := range folds {
		if f.isShown {
			m.text.WriteString(f.text)
		} else {
			leftOut = append(leftOut, f.name)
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
