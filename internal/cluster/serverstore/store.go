// Package serverstore finds a stock kube-apiserver in the store that setup-envtest keeps, and downloads it once
// when it is not there.
package serverstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultTimeout = 5 * time.Minute
	lockRetry      = 100 * time.Millisecond
	// oldestPublished is where envtest's own index starts. A mirror may have more.
	oldestPublished = 23
)

// Store is a folder of envtest releases. The zero value is the user's shared one.
type Store struct {
	// Dir holds k8s/<version>-<os>-<arch>/, like setup-envtest's --bin-dir. Empty means the shared store.
	Dir string
	// Mirror is a base URL that serves envtest-releases.yaml and the archives by file name.
	// Empty means the public index.
	Mirror string
	// Timeout bounds a download, with any wait for another run's. Zero means five minutes.
	Timeout time.Duration
	// Progress, unless nil, is given a line of text whenever the download advances.
	Progress func(text string)
}

// Find returns the kube-apiserver of the newest stable 1.<minor>.x in the store. It uses the network only
// when the store has none.
func (s Store) Find(ctx context.Context, minor int) (path string, err error) {
	if s.Dir == "" {
		if s.Dir, err = sharedDir(); err != nil {
			return "", fmt.Errorf("no folder to keep the kube-apiserver of Kubernetes 1.%d in: %w; "+
				"set that variable, or name a kube-apiserver with --server-binary PATH", minor, err)
		}
	}
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return "", fmt.Errorf("find the envtest store: %w", err)
	}
	if path, found := s.installed(minor); found {
		return path, nil
	} else if minor < oldestPublished && s.Mirror == "" {
		return "", fmt.Errorf("envtest's releases start at Kubernetes 1.%d, so the kube-apiserver of 1.%d "+
			"cannot be downloaded; name one with --server-binary PATH", oldestPublished, minor)
	}

	timeout := cmp.Or(s.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	wanted := release{minor: minor, patch: anyPatch}
	path, err = s.fetch(limited, &wanted)
	switch {
	case err == nil:
		return path, nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("download %s: %w", wanted.archive(), ctx.Err())
	case errors.Is(limited.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("gave up after %s: %w", timeout, err)
	}
	return "", s.unavailable(wanted, err)
}

// fetch narrows wanted to one release as soon as it knows which, so that a failure can name the file.
func (s Store) fetch(ctx context.Context, wanted *release) (string, error) {
	// setup-envtest looks only into k8s/, so work in progress stays beside it.
	staging := filepath.Join(s.Dir, fmt.Sprintf(".chartcheck-1.%d-%s", wanted.minor, platform))
	unlock, err := s.lock(ctx, staging+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if path, found := s.installed(wanted.minor); found {
		return path, nil
	}

	s.progress(fmt.Sprintf("looking up the kube-apiserver of Kubernetes 1.%d", wanted.minor))
	listed, err := s.lookUp(ctx, wanted.minor)
	if err != nil {
		return "", err
	}
	*wanted = listed.release

	// Under the lock, whatever is in staging was left by a run that was killed.
	if err := os.RemoveAll(staging); err != nil {
		return "", err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	archive, unpacked := filepath.Join(staging, "archive"), filepath.Join(staging, "unpacked")
	if err := s.download(ctx, listed, archive); err != nil {
		return "", err
	}
	s.progress("unpacking " + wanted.archive())
	if err := unpack(ctx, archive, unpacked); err != nil {
		return "", fmt.Errorf("unpack %s: %w", wanted.archive(), err)
	}
	if err := publish(unpacked, s.folder(*wanted)); err != nil {
		return "", err
	}
	return filepath.Join(s.folder(*wanted), serverName()), nil
}

func (s Store) lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(s.releasesDir(), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		s.progress("waiting for another run to download kube-apiserver")
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

func (s Store) unavailable(wanted release, cause error) error {
	example := wanted
	example.patch = max(0, wanted.patch)
	return fmt.Errorf(
		`the kube-apiserver of Kubernetes 1.%d is not in the envtest store, and could not be downloaded: %w
It is in %s. Supply it in one of these ways:
  put that archive's %s in %s
  name any kube-apiserver of that version with --server-binary PATH
  name a mirror of %s and the archives with --server-mirror URL or CHARTCHECK_SERVER_MIRROR`,
		wanted.minor, cause, wanted.archive(), serverName(), s.folder(example), indexName)
}

func (s Store) progress(text string) {
	if s.Progress != nil {
		s.Progress(text)
	}
}
