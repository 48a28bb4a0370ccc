package needs

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

func fits(runs *workload.Workload, want evidence.Lack) bool {
	return runs.Pod.Namespace == want.Namespace && runs.MayMatch(want.Selector)
}

// followSelector sets a Service against the Pods that there are once the rollouts have ended.
func (s *survey) followSelector(ctx context.Context, want evidence.Lack) ([]evidence.Lack, error) {
	selected := lists.Filter(s.running, func(runs running) bool { return fits(runs.Workload, want) })
	var ports []string
	for _, runs := range selected {
		ports = append(ports, runs.PortNames()...)
	}
	isMissing := func(port workload.Part) bool { return !slices.Contains(ports, port.Name) }
	if len(selected) > 0 && !slices.ContainsFunc(want.Parts, isMissing) || s.selectsRefused(want) {
		return nil, nil
	}
	others, err := s.neighbours(ctx, want.Namespace, labels.Set(want.Selector).String())
	if err != nil && !isUnreadable(err) {
		return nil, err
	}
	others = lists.Filter(others, func(runs *workload.Workload) bool { return fits(runs, want) })
	if len(selected) == 0 && len(others) > 0 {
		return nil, nil
	} else if len(selected) == 0 {
		want.IsUnsure, want.Twin = err != nil || s.mayHoldMore(want.Namespace), s.nearlySelected(want)
		return s.unlessMade(ctx, []evidence.Lack{want}, s.end())
	}
	for _, runs := range others {
		ports = append(ports, runs.PortNames()...)
	}
	var lacks []evidence.Lack
	for _, port := range lists.Filter(want.Parts, isMissing) {
		lack := want
		lack.Part, lack.Cause, lack.Offered = &port, evidence.Incomplete,
			slices.Compact(slices.Sorted(slices.Values(ports)))
		if lack.Twin = nearest(port.Name, ports); lack.Twin == "" && slices.ContainsFunc(selected, s.mayGetSidecar) {
			lack.Maker = "a webhook that adds a sidecar"
		}
		lacks = append(lacks, lack)
	}
	return lacks, nil
}

func (s *survey) selectsRefused(want evidence.Lack) bool {
	return slices.ContainsFunc(s.journal, func(entry *evidence.Entry) bool {
		if entry.Outcome != evidence.Refused || entry.IsOfWaiting() {
			return false
		}
		runs, err := workload.Of(entry.Stated)
		return err != nil || runs != nil && fits(runs, want)
	})
}

// nearlySelected names the release's workload that has the most of the selector's labels, if one has half.
func (s *survey) nearlySelected(want evidence.Lack) (name string) {
	most := (len(want.Selector) - 1) / 2
	for _, runs := range s.running {
		entry, shared := s.journal[runs.entry], 0
		for key, value := range want.Selector {
			if own, has := runs.Pod.Labels[key]; has && (own == value || nearest(value, []string{own}) != "") {
				shared++
			}
		}
		if before, _ := workload.Of(entry.Before); before != nil && fits(before, want) {
			shared = len(want.Selector) + 1
		}
		if runs.Pod.Namespace == want.Namespace && !entry.Phase.IsHook() && shared > most {
			name, most = entry.ID().String(), shared
		}
	}
	return name
}

func (s *survey) mayGetSidecar(runs running) bool {
	asks := func(key string) bool { return strings.Contains(key, "inject") || strings.Contains(key, "sidecar") }
	return slices.ContainsFunc(sortedKeys(runs.Pod.Labels, runs.Pod.Annotations), asks) ||
		s.e.MayBeMutated(s.journal[runs.entry])
}
