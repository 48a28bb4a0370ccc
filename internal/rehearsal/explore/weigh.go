package explore

import (
	"context"
	"crypto/sha256"
	"io"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/render"
)

// screen rehearses what differs between two renderings, and the whole variant where that is not enough.
func (x *explorer) screen(ctx context.Context, v variant, before, after *rendering) (outcome, error) {
	if after.isSame(before) {
		return tried, nil
	}
	objects, isEnough := x.excerpt(before, after)
	if !isEnough {
		return x.confirm(ctx, v)
	}
	findings, err := x.rehearseExcerpt(ctx, objects)
	if err != nil {
		return x.confirm(ctx, v)
	}
	came, faults := x.sift(ctx, v, findings)
	if len(faults) == 0 {
		return came, nil
	}
	confirmed, err := x.confirm(ctx, v)
	hasStopped := slices.ContainsFunc(x.verdicts.rehearsed[v.String()], func(f finding.Finding) bool {
		return f.Object == nil && f.Severity == finding.Error
	})
	for _, f := range faults {
		// What the whole chart does not show is for want of an object that the excerpt lacks.
		if !hasStopped && !x.verdicts.isSettled(v, f) {
			x.verdicts.settled.Insert(keyOf(f))
		}
	}
	return min(came, confirmed), err
}

// excerpt is false where it takes the whole chart to judge the difference. Only the real templates tell
// of a mangled value.
func (x *explorer) excerpt(before, after *rendering) ([]*render.Object, bool) {
	if x.IsUpgrade || x.Options.PostRenderer != "" || after.manglings() > before.manglings() {
		return nil, false
	}
	return x.ties.excerpt(before, after)
}

func (x *explorer) rehearseExcerpt(ctx context.Context, objects []*render.Object) (_ []finding.Finding, err error) {
	hash := sha256.New()
	for _, object := range objects {
		_, _ = io.WriteString(hash, object.Text+"\n---\n")
	}
	digest := [32]byte(hash.Sum(nil))
	findings, isKnown := x.verdicts.screened[digest]
	if !isKnown && len(objects) > 0 {
		if findings, err = x.Rehearse(ctx, x.Chart.Excerpt(objects), true); err == nil {
			x.verdicts.screened[digest] = findings
		}
	}
	return findings, err
}

func (x *explorer) rehearse(ctx context.Context, v variant) (_ []finding.Finding, err error) {
	findings, isKnown := x.verdicts.rehearsed[v.String()]
	if !isKnown {
		if findings, err = x.Rehearse(ctx, x.Chart.With(v.values()), false); err == nil {
			x.verdicts.rehearsed[v.String()] = findings
		}
	}
	return findings, err
}

// confirm rehearses the whole chart, and reports its new faults.
func (x *explorer) confirm(ctx context.Context, v variant) (outcome, error) {
	findings, err := x.rehearse(ctx, v)
	if err != nil {
		return untried, err
	}
	came, faults := x.sift(ctx, v, findings)
	for _, f := range faults {
		if x.verdicts.settled.Insert(keyOf(f)); x.verdicts.has(f) {
			continue
		}
		least, shown, err := x.shrink(ctx, v, f)
		if err != nil {
			return untried, err
		}
		x.verdicts.add(least, shown)
	}
	return came, nil
}

// sift returns the findings that are new, and the chart's fault. It tells the verdicts what it makes of the others.
func (x *explorer) sift(ctx context.Context, v variant, all []finding.Finding) (outcome, []finding.Finding) {
	var faults []finding.Finding
	came := tried
	for _, f := range all {
		switch {
		case x.verdicts.settled.Has(keyOf(f)), x.IsUpgrade && slices.Contains(rules.OfChange(), f.Rule):
		case f.Severity == finding.Note:
			if f.Prominent && f.Source == nil {
				x.verdicts.add(v, f)
			}
		case f.Object == nil && isRefusal(f.Message):
			came = refused
		case f.Want == finding.WantsCRD, f.Want == finding.WantsSetting:
			x.verdicts.noteLack(v, f)
		case x.verdicts.isSettled(v, f):
			if slices.ContainsFunc(x.verdicts.excused[keyOf(f)], v.isWithin) {
				came = min(came, needsValue)
			}
		case x.lacksOnlyValue(ctx, v, f):
			came, x.verdicts.excused[keyOf(f)] = min(came, needsValue), append(x.verdicts.excused[keyOf(f)], v)
		default:
			faults = append(faults, f)
		}
	}
	return came, faults
}

// shrink leaves out each flip that the fault shows without.
func (x *explorer) shrink(ctx context.Context, v variant, f finding.Finding) (variant, finding.Finding, error) {
	for _, each := range v {
		fewer := v.without(each.toggle)
		if len(fewer) == 0 || !x.mayShow(ctx, fewer, f) {
			continue
		}
		findings, err := x.rehearse(ctx, fewer)
		if err != nil {
			return nil, f, err
		}
		at := slices.IndexFunc(findings, func(other finding.Finding) bool { return isSameFault(f, other) })
		if at >= 0 && !x.lacksOnlyValue(ctx, fewer, findings[at]) {
			v, f = fewer, findings[at]
		}
	}
	return v, f, nil
}

// mayShow spares a rehearsal of the whole chart where the excerpt has nothing like the fault.
func (x *explorer) mayShow(ctx context.Context, v variant, f finding.Finding) bool {
	base, r := x.previews.of(ctx, nil), x.previews.of(ctx, v)
	if r.err != nil || r.isSame(base) {
		return r.err != nil
	}
	objects, isEnough := x.excerpt(base, r)
	findings, err := x.rehearseExcerpt(ctx, objects)
	return !isEnough || err != nil ||
		slices.ContainsFunc(findings, func(other finding.Finding) bool { return other.Rule == f.Rule })
}
