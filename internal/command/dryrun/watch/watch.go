// Package watch runs a check again whenever its files change.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/fsnotify/fsnotify"
)

// quiet is the pause that ends one save, which an editor may make in several steps.
const quiet = 15 * time.Millisecond

// Loop is a check and the files that it depends on.
type Loop struct {
	// Inputs lists files and folders, which need not exist yet. It is asked before each check.
	Inputs func() []string
	// Outputs are the files and folders that the check writes, and IsOutput, unless nil, knows more of them.
	Outputs  []string
	IsOutput func(fs.FileInfo) bool
	// Check is cancelled by a newer change. An error from it ends the loop.
	Check func(context.Context) error
}

// Run checks once, and again after each change. It returns nil when ctx ends.
func (l Loop) Run(ctx context.Context) error {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return watchError(err)
	}
	defer func() { _ = notifier.Close() }()
	w := &watcher{Loop: l, notifier: notifier}
	for ctx.Err() == nil {
		// The watches come first, so that a change is either read by this check or starts the next.
		if err := w.rescan(); err != nil {
			return watchError(err)
		}
		if err := w.checkUntilChange(ctx); err != nil {
			return err
		}
		for changed := true; changed; {
			if changed, err = w.awaitChange(ctx, time.After(quiet)); err != nil {
				return err
			}
		}
	}
	return nil
}

type watcher struct {
	Loop
	notifier *fsnotify.Watcher
	scope    *scope
	// identities are the watched folders, as they were then.
	identities map[string]fs.FileInfo
}

func (w *watcher) rescan() error {
	// A watch stays with its folder when that is moved, and no longer sees what has its name.
	for dir, was := range w.identities {
		if now, err := os.Stat(dir); err != nil || !os.SameFile(was, now) {
			_ = w.notifier.Remove(dir)
		}
	}
	previous := w.notifier.WatchList()
	w.identities = map[string]fs.FileInfo{}
	w.scope = newScope(w.Outputs, func(dir string) error {
		if info, err := os.Stat(dir); err == nil {
			w.identities[dir] = info
		}
		return w.notifier.Add(dir)
	})
	for _, input := range w.Inputs() {
		if err := w.scope.addInput(input); err != nil {
			return err
		}
	}
	for _, dir := range previous {
		if !w.scope.watched[dir] {
			_ = w.notifier.Remove(dir) // A deleted folder's watch is gone already.
		}
	}
	return nil
}

func (w *watcher) checkUntilChange(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	checked := make(chan error, 1)
	go func() {
		err := w.Check(ctx)
		if err != nil {
			cancel()
		}
		checked <- err
	}()
	_, err := w.awaitChange(ctx, nil)
	cancel()
	return errors.Join(err, <-checked)
}

func (w *watcher) awaitChange(ctx context.Context, timeout <-chan time.Time) (changed bool, err error) {
	for {
		select {
		case <-ctx.Done():
			return false, nil
		case <-timeout:
			return false, nil
		case err := <-w.notifier.Errors:
			// Either may hide a change.
			if errors.Is(err, fsnotify.ErrEventOverflow) || errors.Is(err, fs.ErrNotExist) {
				return true, nil
			}
			return false, watchError(err)
		case event := <-w.notifier.Events:
			// Spotlight changes attributes all the time.
			indexing := event.Op == fsnotify.Chmod && runtime.GOOS == "darwin"
			replaced := event.Has(fsnotify.Create|fsnotify.Rename|fsnotify.Remove) && w.scope.ancestors[event.Name]
			if replaced || !indexing && w.scope.holds(event.Name) && !isFile(event.Name, w.IsOutput) {
				return true, nil
			}
		}
	}
}

func watchError(err error) error {
	return fmt.Errorf("cannot watch for changes (the system's limit on watches or open files may be too low): %w", err)
}
