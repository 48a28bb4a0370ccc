package evidence

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

// Needs is what became of the things that the deploy's objects need, once they are stored. Each Entry is
// an index in the journal.
type Needs struct {
	Lacks []Lack
	Held  []HeldClaim
	Idle  []IdleClaim
	// Deleters has, by the index of a refused write, an earlier hook that may delete the object.
	Deleters map[int]Deleter
	// Unread names the objects that are needed, and that could not be read.
	Unread []string
}

// Deleter is a hook. IsSure says that it has the right, and otherwise its rights could not be read.
type Deleter struct {
	Hook   finding.Object
	IsSure bool
}

// Lack is a reference that leads nowhere, and whose target nothing is known to make.
type Lack struct {
	Entry int
	workload.Reference
	// Part is nil if the whole target is missing. Offered are the parts that it has, if it is the release's.
	Part    *workload.Part
	Offered []string
	Cause   Cause
	// Through comes too late. It is the custom resource of which a Late target is made, or a workload that may make one
	// that is Nowhere.
	Through string
	// IsAwaited says that it is missing while the deployer waits for a Pod that needs it.
	IsAwaited bool
	// Twin is the release's own object or part that seems to be meant.
	Twin string
	// Maker might make it, though nothing says so.
	Maker string
	// IsUnsure says that the real cluster may have it where the rehearsal does not.
	IsUnsure bool
	// IsGiven says that its name, or a value of its selector, is one of the values.
	IsGiven bool
}

// Cause is why a target is missing.
type Cause string

const (
	// Nowhere is in neither the release nor the cluster.
	Nowhere Cause = "nowhere"
	// Late is made by the release, but after it is needed.
	Late Cause = "late"
	// CleanedUp is a hook that has been deleted by then.
	CleanedUp Cause = "cleaned up"
	// Incomplete is the release's own, and lacks the Part.
	Incomplete Cause = "incomplete"
)

// HeldClaim is the deletion of a hook's claim that a Pod uses.
type HeldClaim struct {
	Entry  int
	Holder finding.Object
}

// IdleClaim is an awaited claim whose class binds it on first use, and that no Pod is about to use.
type IdleClaim struct {
	Entry int
	Class string
	// CronJob uses it when it runs. MayRun says that this can well be within the wait.
	CronJob string
	MayRun  bool
}
