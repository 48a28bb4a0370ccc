// Package headstart acts before the libraries are initialised, which takes each of chartcheck's
// processes nearly a tenth of a second. It imports next to nothing, so its own turn comes first.
package headstart

import (
	"os"
	"runtime/debug"
	"slices"

	"github.com/chartcheck/chartcheck/internal/command/worker/launch"
)

var worker *launch.Process

func init() {
	// What the libraries allocate now is kept, so collecting would be in vain.
	debug.SetGCPercent(-1)
	if len(os.Args) > 1 && slices.Contains([]string{"dryrun", "ci", "plan"}, os.Args[1]) {
		// The command meets a failure again when it starts a worker itself.
		worker, _ = launch.Worker(false)
	}
}

// End lets the collector run at this percentage. It returns the worker that has been initialising
// beside this process, or nil.
func End(gcPercent int) *launch.Process {
	debug.SetGCPercent(gcPercent)
	return worker
}
