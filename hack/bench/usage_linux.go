package main

import (
	"slices"

	"github.com/prometheus/procfs"
)

// withDescendants leaves out a process that cannot be read, which has just ended.
func withDescendants(roots []int) []procfs.Proc {
	all, _ := procfs.AllProcs()
	var found []procfs.Proc
	children := map[int][]procfs.Proc{}
	for _, process := range all {
		if slices.Contains(roots, process.PID) {
			found = append(found, process)
		} else if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

func memoryOf(roots []int) memory {
	var sum memory
	for _, process := range withDescendants(roots) {
		if rollup, err := process.ProcSMapsRollup(); err == nil {
			sum.pss += rollup.Pss
			sum.rss += rollup.Rss
		}
	}
	return sum
}

func cpuSecondsOf(roots []int) float64 {
	var sum float64
	for _, process := range withDescendants(roots) {
		if stat, err := process.Stat(); err == nil {
			sum += stat.CPUTime()
		}
	}
	return sum
}
