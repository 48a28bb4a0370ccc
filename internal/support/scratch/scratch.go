// Package scratch makes private temporary folders, and removes those that a killed run left.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	prefix   = "chartcheck-run-"
	lockFile = "lock"
	// heldFile appears once the lock is taken, so that a sweep spares a folder being set up.
	heldFile = "held"
	// longestBase leaves room for a socket's name: the whole path may have 103 bytes on macOS.
	longestBase = 64
)

// Dir is a folder that only its owner can enter.
type Dir struct {
	Path string
	lock *flock.Flock
}

// New makes a folder whose path is short enough for Unix sockets.
func New() (*Dir, error) {
	base, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("finding the temporary folder: %w", err)
	}
	if len(base) > longestBase && filepath.Separator == '/' {
		base = "/tmp"
	}
	sweep(base)
	path, err := os.MkdirTemp(base, prefix)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the temporary folder (set TMPDIR to a writable one): %w", err)
	}
	dir := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if err := errors.Join(dir.lock.Lock(), os.WriteFile(dir.Join(heldFile), nil, 0o600)); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), dir.Remove())
	}
	return dir, nil
}

// Join returns the path of a file in the folder.
func (d *Dir) Join(name string) string {
	return filepath.Join(d.Path, name)
}

// Remove deletes the folder.
func (d *Dir) Remove() error {
	return errors.Join(d.lock.Close(), os.RemoveAll(d.Path))
}

// sweep is best effort: a folder that stays does this run no harm.
func sweep(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		path := filepath.Join(base, entry.Name())
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) || beingSetUp(path) {
			continue
		}
		abandoned := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
		if free, _ := abandoned.lock.TryLock(); free {
			_ = abandoned.Remove()
		}
	}
}

func beingSetUp(path string) bool {
	if _, err := os.Stat(filepath.Join(path, heldFile)); err == nil {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || time.Since(info.ModTime()) < 10*time.Second
}
