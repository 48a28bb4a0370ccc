// Package rules turns the evidence of a deploy into drafts of findings. Each rule has a file, which
// holds its documentation too.
package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
)

// A rule is a pure function of the evidence. It has check, eachEntry, both or neither: preflight
// and the rehearsal report some themselves.
type rule struct {
	// These document it, as the fields of finding.Rule do.
	name, summary, meaning, fix string

	check func(*inquiry) []Draft
	// eachEntry is given the deployer's own entries, and its findings explain the one that it is given.
	eachEntry func(*inquiry, *evidence.Entry) []Draft
}

func rules() []rule {
	return []rule{
		invalidRepository(),
		invalidChart(), renderFailed(), storedRelease(), invalidManifest(), unknownKind(), missingNamespace(),
		notOwned(), alreadyExists(), forbidden(), invalidObject(), unknownField(), immutableField(), fieldConflict(),
		policyDenied(), tooLarge(), duplicateKey(), deprecatedAPI(), lostInMerge(), destructiveDelete(),
		serverWarning(), unservedGroup(), podRefused(), endlessWait(), missingStorageClass(), webhookUnreachable(),
		unknownHook(), crdNameConflict(), crdNotEstablished(),
		staleCRD(), crdLeftovers(), crdHarmsObjects(), crdBreakingChange(),
		brokenReference(), brokenContainer(), lostOnUpgrade(), keptOnUpgrade(), unusedValue(), mangledValue(),
		strandedRelease(), testFails(), rollbackFails(), uninstallFails(),
		webhookNotCalled(), notChecked(), adminRights(),
	}
}

// Rules documents every rule, by name.
func Rules() []finding.Rule {
	var all []finding.Rule
	for _, each := range rules() {
		all = append(all, finding.Rule{Name: each.name, Summary: each.summary, Meaning: each.meaning, Fix: each.fix})
	}
	slices.SortFunc(all, func(a, b finding.Rule) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// OfChange names the rules that judge a change from what the cluster has, and not a chart by itself.
func OfChange() (names []string) {
	for _, each := range []rule{
		storedRelease(), notOwned(), immutableField(), fieldConflict(), lostInMerge(), destructiveDelete(), staleCRD(),
		crdHarmsObjects(), crdBreakingChange(), lostOnUpgrade(), keptOnUpgrade(),
	} {
		names = append(names, each.name)
	}
	return names
}

// Check applies every rule: first to each entry in the journal's order, then to the whole.
func Check(given *evidence.Evidence) (drafts []Draft) {
	e, all := newInquiry(given), rules()
	add := func(name string, entry *evidence.Entry, found []Draft) {
		for _, draft := range found {
			draft.Rule, draft.Explains = cmp.Or(draft.Rule, name), cmp.Or(draft.Explains, entry)
			drafts = append(drafts, e.unlessOfFirstInstall(draft))
		}
	}
	for _, entry := range e.own {
		for _, each := range all {
			if each.eachEntry != nil {
				add(each.name, entry, each.eachEntry(e, entry))
			}
		}
	}
	for _, each := range all {
		if each.check != nil {
			add(each.name, nil, each.check(e))
		}
	}
	return drafts
}
