package scratch

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestNewSweepsOnlyAbandonedFolders(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// t.TempDir may be too long for New to use.
	base, err := os.MkdirTemp("", "s")
	must(err)
	t.Cleanup(func() { must(os.RemoveAll(base)) })
	t.Setenv("TMPDIR", base)
	t.Setenv("TMP", base)

	inUse, err := New()
	must(err)
	abandoned, err := New()
	must(err)
	must(abandoned.lock.Close()) // as the end of its process would
	starting, neverStarted := filepath.Join(base, prefix+"new"), filepath.Join(base, prefix+"old")
	foreign := filepath.Join(base, "other")
	for _, path := range []string{starting, neverStarted, foreign} {
		must(os.Mkdir(path, 0o700))
	}
	longAgo := time.Now().Add(-time.Hour)
	must(os.Chtimes(neverStarted, longAgo, longAgo))
	must(os.Chtimes(foreign, longAgo, longAgo))

	next, err := New()
	must(err)
	for path, stays := range map[string]bool{
		inUse.Path: true, starting: true, foreign: true, abandoned.Path: false, neverStarted: false,
	} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s: stays is %t, but Stat gives %v", path, stays, err)
		}
	}
	must(next.Remove())
	must(inUse.Remove())
}
