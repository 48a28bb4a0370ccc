package report

import (
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: "",
		true:  eraseLine + `a\nb` + eraseLine + strings.Repeat("名", 39) + "…" + eraseLine,
	} {
		var out strings.Builder
		progress := NewProgress(&out, terminal)
		progress.Clear()
		progress.Set("a\nb")
		progress.Set("a\nb")
		progress.Set(strings.Repeat("名", 100))
		progress.Clear()
		expect(t, out.String(), want)
	}
}

func TestProgressFromManyGoroutines(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, true)
	var running sync.WaitGroup
	for i := range 100 {
		running.Go(func() { progress.Set(strconv.Itoa(i)) })
	}
	running.Wait()
	expect(t, strings.Count(out.String(), eraseLine), 100)
}
