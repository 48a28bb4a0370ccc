package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestAdviceFitsTheLimit(t *testing.T) {
	t.Parallel()
	for cause, want := range map[syscall.Errno]string{
		syscall.ENOSPC: "TMPDIR", syscall.EMFILE: "ulimit -n", syscall.ENOMEM: "ulimit -v",
	} {
		got := withAdvice(withAdvice(fmt.Errorf("starting etcd: %w", cause)))
		if strings.Count(got.Error(), want) != 1 || strings.Count(got.Error(), "; ") != 1 || !errors.Is(got, cause) {
			t.Errorf("got %q, want %q once and no other advice", got, want)
		}
	}
	if got := withAdvice(syscall.EACCES); got.Error() != syscall.EACCES.Error() {
		t.Errorf("got %q, want no advice", got)
	}
}
