// Package gitrepo reads a git repository by running the git program. It never changes the repository.
package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Repo is a work tree.
type Repo struct {
	// Root is absolute, with symbolic links resolved.
	Root string
}

// Open finds the repository that holds a folder, or a file.
func Open(ctx context.Context, dir string) (*Repo, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	root, err := (&Repo{Root: dir}).line(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("find the git repository of %s: %w", dir, err)
	}
	return &Repo{Root: filepath.FromSlash(root)}, nil
}

// Resolve returns the commit that ref names.
func (r *Repo) Resolve(ctx context.Context, ref string) (commit string, err error) {
	if ref == "" || strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "^") {
		return "", fmt.Errorf("%q is not a git branch, tag or commit", ref)
	}
	commit, err = r.line(ctx, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	if foundNothing(err) {
		return "", fmt.Errorf("git does not know %q: %s", ref, r.fetchAdvice(ctx, ref))
	}
	return commit, err
}

// Remotes returns the address of each remote.
func (r *Repo) Remotes(ctx context.Context) (addresses []string, _ error) {
	settings, err := r.records(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`)
	if foundNothing(err) {
		return nil, nil
	}
	for _, setting := range settings {
		_, address, _ := strings.Cut(setting, "\n")
		addresses = append(addresses, address)
	}
	return addresses, err
}

// Tags returns the names of all.
func (r *Repo) Tags(ctx context.Context) ([]string, error) {
	names, err := r.records(ctx, "tag", "--list", "--no-column")
	return strings.Fields(strings.Join(names, "")), err
}

// MergeBase returns the commit at which HEAD left ref.
func (r *Repo) MergeBase(ctx context.Context, ref string) (commit string, err error) {
	tip, err := r.Resolve(ctx, ref)
	if err != nil {
		return "", err
	}
	commit, err = r.line(ctx, "merge-base", tip, "HEAD")
	switch {
	case !foundNothing(err):
		return commit, err
	case r.shallow(ctx):
		return "", fmt.Errorf("cannot find where HEAD left %q: %s", ref, shallowAdvice)
	}
	return "", fmt.Errorf("HEAD and %q have no commit in common", ref)
}

// Changed returns the absolute paths, sorted, at which the work tree differs from commit. It includes untracked
// files that are not ignored, and both names of a renamed file.
func (r *Repo) Changed(ctx context.Context, commit string) ([]string, error) {
	commit, err := r.Resolve(ctx, commit)
	if err != nil {
		return nil, err
	}
	tracked, err := r.records(ctx, "diff", "-z", "--name-only", "--no-renames", commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := r.records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	paths := slices.Concat(tracked, untracked)
	for i, path := range paths {
		paths[i] = filepath.Join(r.Root, filepath.FromSlash(path))
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", r.Root}, args...)...)
	// Git sets these for its hooks, where they would win over -C.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

func (r *Repo) output(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", failure(ctx, args[0], stderr.String(), err)
	}
	return string(stdout), nil
}

func (r *Repo) line(ctx context.Context, args ...string) (string, error) {
	stdout, err := r.output(ctx, args...)
	return strings.TrimSuffix(stdout, "\n"), err
}

// records splits the output of a command that was given -z.
func (r *Repo) records(ctx context.Context, args ...string) ([]string, error) {
	stdout, err := r.output(ctx, args...)
	return strings.FieldsFunc(stdout, func(c rune) bool { return c == 0 }), err
}

func failure(ctx context.Context, subcommand, stderr string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("git %s: %w", subcommand, ctx.Err())
	}
	if stderr = strings.TrimSpace(stderr); stderr != "" {
		return fmt.Errorf("git %s: %s (%w)", subcommand, stderr, err)
	}
	return fmt.Errorf("git %s: %w", subcommand, err)
}

// foundNothing tells git's "no" from its failures, which have other exit statuses.
func foundNothing(err error) bool {
	var exit *exec.ExitError
	return errors.As(err, &exit) && exit.ExitCode() == 1
}
