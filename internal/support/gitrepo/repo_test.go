package gitrepo

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chartcheck/chartcheck/internal/support/gitrepo/gittest"
)

type files = map[string]string

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestOpen(t *testing.T) {
	dir := gittest.NewRepo(t)
	dir.Write(files{"sub/file": ""})
	t.Setenv("GIT_DIR", gittest.NewRepo(t).Join(".git"))
	if repo, err := Open(t.Context(), dir.Join("sub")); err != nil || repo.Root != dir.Path {
		t.Errorf("got %v, %v; want %s", repo, err, dir.Path)
	}

	outside := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(outside))
	_, err := Open(t.Context(), outside)
	expectError(t, err, "find the git repository of "+outside)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(cancelled, dir.Path); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMergeBase(t *testing.T) {
	origin := gittest.NewRepo(t)
	base := origin.Commit(files{"a": "1"})
	origin.Commit(files{"a": "2"})
	origin.Git("tag", "--annotate", "--message=v2", "v2")
	origin.Git("switch", "--create", "feature", base)
	origin.Commit(files{"b": "1"})
	if got, err := (&Repo{Root: origin.Path}).MergeBase(t.Context(), "v2"); got != base {
		t.Errorf("got %q, %v; want %q", got, err, base)
	}

	// Following the advice for a CI checkout leads to the answer.
	clone := gittest.NewDir(t)
	clone.Git("clone", "--depth=1", "--no-local", "--no-tags", origin.Path, ".")
	repo := &Repo{Root: clone.Path}
	_, err := repo.MergeBase(t.Context(), "origin/main")
	expectError(t, err, "`git fetch origin main:refs/remotes/origin/main`")
	clone.Git("fetch", "origin", "main:refs/remotes/origin/main")
	_, err = repo.MergeBase(t.Context(), "main")
	expectError(t, err, "use origin/main")
	_, err = repo.MergeBase(t.Context(), "origin/main")
	expectError(t, err, "`git fetch --unshallow`")
	clone.Git("fetch", "--unshallow")
	if got, err := repo.MergeBase(t.Context(), "origin/main"); got != base {
		t.Errorf("got %q, %v; want %q", got, err, base)
	}

	clone.Git("switch", "--orphan", "unrelated")
	clone.Commit(nil)
	_, err = repo.MergeBase(t.Context(), "origin/main")
	expectError(t, err, "no commit in common")
}

func TestRefsAreNeverOptions(t *testing.T) {
	dir := gittest.NewRepo(t)
	dir.Commit(nil)
	repo := &Repo{Root: dir.Path}
	for _, ref := range []string{"--output=written", "-h", "^main", ""} {
		_, err := repo.MergeBase(t.Context(), ref)
		expectError(t, err, "is not a git branch")
		_, err = repo.Changed(t.Context(), ref)
		expectError(t, err, "is not a git branch")
		expectError(t, repo.Export(t.Context(), ref, t.TempDir(), "."), "is not a git branch")
	}
}

func TestChanged(t *testing.T) {
	dir := gittest.NewRepo(t)
	base := dir.Commit(files{".gitignore": "ignored", "same": "1", "edited": "1", "old": "moves", "deleted": "1"})
	dir.Git("mv", "old", "renamed")
	dir.Commit(files{"größe \"x\"\n.yaml": ""})
	dir.Git("rm", "deleted")
	dir.Write(files{"edited": "2", "same": "1", "new/-untracked ": "", "ignored": ""})

	var want []string
	for _, name := range []string{"deleted", "edited", "größe \"x\"\n.yaml", "new/-untracked ", "old", "renamed"} {
		want = append(want, dir.Join(name))
	}
	got, err := (&Repo{Root: dir.Path}).Changed(t.Context(), base)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%v; -want +got:\n%s", err, diff)
	}
}
