// Package portcache explains what envtest would panic over.
//
// envtest's init makes a folder in the user's cache, or else in the temporary folder, and panics
// if it can do neither, as in a read-only container. This package imports next to nothing, so its
// init runs first.
package portcache

import (
	"os"
	"path/filepath"
)

func init() {
	const name = "kubebuilder-envtest"
	if cache, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(cache, name), 0o750) == nil {
		return
	}
	if err := os.MkdirAll(filepath.Join(os.TempDir(), name), 0o750); err != nil {
		_, _ = os.Stderr.WriteString(
			"Error: cannot write to the temporary folder (set TMPDIR to a writable one): " + err.Error() + "\n")
		os.Exit(2)
	}
}
