package locate

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// A slip of indentation or of white space shows somewhere after the line that has it. So each action and line near
// the symptom is moved in turn, and the one to blame is the one whose move gives the soundest document.

const (
	// largestMended bounds the bytes of a document that is parsed once for each move.
	largestMended = 64 << 10
	mostSuspects  = 14
)

// move is one guess at what the author meant.
type move struct {
	// first and rest are added to the indentation of a stretch's first line and of its others.
	first, rest int
	// breaks puts it on a line of its own, drops leaves it out, and colon makes a key of it.
	breaks, drops, colon bool
	// spaces gives back the space that its own dash has taken.
	spaces bool
}

func (m move) apply(text string, span yamldoc.Span) string {
	before, lines := text[:span.Start], strings.Split(span.Of(text), "\n")
	indent := func(columns int) string { return strings.Repeat(" ", max(0, columns)) }
	switch {
	case m.drops:
		lines = nil
	case m.spaces:
		before += " "
	case m.colon:
		lines[0] += ":"
	case m.breaks:
		before += "\n" + indent(columnOf(text, span.Start)+m.first)
	case beginsLine(text, span.Start):
		before = strings.TrimRight(before, " ") + indent(columnOf(text, span.Start)+m.first)
	}
	for i := 1; i < len(lines); i++ {
		lines[i] = indent(columnOf(lines[i], 0)+m.rest) + strings.TrimLeft(lines[i], " ")
	}
	return before + strings.Join(lines, "\n") + text[span.End:]
}

func beginsLine(text string, offset int) bool {
	return strings.TrimLeft(text[yamldoc.LineAt(text, offset).Start:offset], " ") == ""
}

func movesOf(text string, s trace.Stretch) (moves []move) {
	written, column, isAlone := s.Of(text), columnOf(text, s.Start), beginsLine(text, s.Start)
	firsts := []int{0}
	if isAlone || s.Trimmer != nil {
		firsts = []int{0, 2, -2, 4, -4, 1, -1, 6, -6, max(0, s.Source.Column()) - column}
	}
	for _, first := range firsts {
		rests := []int{first}
		if _, later, isBlock := strings.Cut(written, "\n"); isBlock && !s.IsBroken {
			// Without indent, the later lines do not follow the first.
			beside := column + first - columnOf(later, 0)
			rests = append(rests, 0, column+first, beside, beside+2)
		}
		for _, rest := range rests {
			if m := (move{first: first, rest: rest, breaks: !isAlone && s.Trimmer != nil}); m != (move{}) &&
				column+first >= 0 && !slices.Contains(moves, m) {
				moves = append(moves, m)
			}
		}
	}
	if s.Source.Computed && isAlone && strings.HasPrefix(strings.TrimPrefix(written, "map"), "[") {
		moves = append(moves, move{drops: true})
	} else if !s.Source.Computed && isAlone && !strings.Contains(yamldoc.LineAt(text, s.Start).Of(text), ":") {
		moves = append(moves, move{colon: true})
	} else if !isAlone && s.Trimmer == nil && strings.HasPrefix(s.Source.Of(s.Source.Source), "{{-") {
		moves = append(moves, move{spaces: true})
	}
	return moves
}

// suspectLines are the one at the offset with its neighbours, and the earlier ones that it is beside or within.
func suspectLines(text string, offset int) (suspects []yamldoc.Span) {
	lines := contentLines(text)
	at := slices.IndexFunc(lines, func(line yamldoc.Span) bool { return line.End > offset })
	for i, shallowest := min(at+1, len(lines)-1), len(text); i >= 0; i-- {
		column := columnOf(text, lines[i].Start)
		if i >= at-2 || column < shallowest || column == shallowest && len(suspects) < mostSuspects {
			suspects = append(suspects, lines[i])
		}
		if i < at {
			shallowest = min(shallowest, column)
		}
	}
	return suspects
}

// mending is the best move of one stretch.
type mending struct {
	flaws
	// blamed is the source to edit, and span what that wrote.
	blamed trace.Part
	span   yamldoc.Span
	// realigns says that an action's text has come to where the action itself stands.
	realigns bool
}

// mendings returns the best ways to mend what shows at these offsets of a document. There are several where
// the text cannot tell them apart.
func mendings(doc traced, offsets ...int) (best []mending) {
	text := doc.text()
	if len(text) > largestMended {
		return nil
	}
	var stretches []trace.Stretch
	for _, s := range doc.output.Stretches() {
		if s.Overlaps(doc.Span) {
			s.Span = yamldoc.Span{Start: max(s.Start, doc.Start), End: min(s.End, doc.End)}.Shift(-doc.Start)
			stretches = append(stretches, s)
		}
	}
	var suspects []yamldoc.Span
	for _, offset := range offsets {
		suspects = append(suspects, suspectLines(text, offset)...)
	}
	for _, s := range stretches {
		if !slices.ContainsFunc(suspects, s.Overlaps) {
			continue
		}
		// A loop, or a helper that is used twice, makes the same slip again.
		twins := lists.Filter(stretches, func(other trace.Stretch) bool { return other.Source == s.Source })
		for _, m := range movesOf(text, s) {
			found, parses := tryMove(text, s, twins, m)
			if parses && (len(best) == 0 || found.compare(best[0].flaws) < 0) {
				best = []mending{found}
			} else if parses && found.compare(best[0].flaws) == 0 &&
				!slices.ContainsFunc(best, found.repeats) {
				best = append(best, found)
			}
		}
	}
	return best
}

// repeats is also true of a line in a helper whose call can be mended as well.
func (m mending) repeats(earlier mending) bool {
	return isSameLine(earlier.blamed, m.blamed) || earlier.span.Overlaps(m.span)
}

func tryMove(text string, s trace.Stretch, twins []trace.Stretch, m move) (found mending, parses bool) {
	mended := text
	for _, twin := range slices.Backward(twins) {
		if twin.End <= len(mended) {
			mended = m.apply(mended, twin.Span)
		}
	}
	found = mending{blamed: s.Source, span: s.Span}
	found.flaws, parses = flawsOf(mended)
	isRestored := m.breaks || m.spaces || m.first != 0 && columnOf(text, s.Start)+m.first == s.Source.Column()
	if s.Trimmer != nil && isRestored {
		found.blamed = *s.Trimmer
	}
	// Authors indent an action as far as what it prints.
	if found.realigns = isRestored && found.blamed.Computed; found.realigns {
		found.oddities--
	}
	return found, parses
}

func isSameLine(a, b trace.Part) bool {
	return a.Template == b.Template && yamldoc.LineAt(a.Source, a.Start) == yamldoc.LineAt(b.Source, b.Start)
}
