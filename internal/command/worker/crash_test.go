package worker

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestADumpIsShownOnlyToDebugABug(t *testing.T) {
	const log, dump = "a log line\n", "\ngoroutine 1 [running]:\nmain.main()"
	for first, isBug := range map[string]bool{
		"runtime: out of memory: cannot allocate 100000000376832-byte block": false,
		"fatal error: runtime: out of memory":                                false,
		"runtime: goroutine stack exceeds 1000000000-byte limit":             false,
		"panic: assignment to entry in nil map":                              true,
		"fatal error: concurrent map writes":                                 true,
	} {
		for _, debug := range []bool{false, true} {
			var out strings.Builder
			filter, want := &crashFilter{out: &out, debug: debug}, log+first+dump
			if _, err := io.Copy(filter, iotest.OneByteReader(strings.NewReader(want))); err != nil {
				t.Fatal(err)
			}
			if filter.flush(); !isBug || !debug {
				want = log
			}
			if out.String() != want || filter.outOfMemory == isBug {
				t.Errorf("%s: got %q, out of memory: %t", first, out.String(), filter.outOfMemory)
			}
		}
	}
}
