package worker

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyTheDumpOfAnExhaustedRuntimeIsDropped(t *testing.T) {
	const log, dump = "a log line\n", "\ngoroutine 1 [running]:\nmain.main()"
	for first, dropped := range map[string]bool{
		"runtime: out of memory: cannot allocate 100000000376832-byte block": true,
		"fatal error: runtime: out of memory":                                true,
		"runtime: goroutine stack exceeds 1000000000-byte limit":             true,
		"panic: assignment to entry in nil map":                              false,
	} {
		var out strings.Builder
		filter, want := &crashFilter{out: &out}, log+first+dump
		if _, err := io.Copy(filter, iotest.OneByteReader(strings.NewReader(want))); err != nil {
			t.Fatal(err)
		}
		filter.flush()
		if dropped {
			want = log
		}
		if out.String() != want || filter.outOfMemory != dropped {
			t.Errorf("%s: got %q, out of memory: %t", first, out.String(), filter.outOfMemory)
		}
	}
}
