package gitrepo

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const shallowAdvice = "this is a shallow clone, so run `git fetch --unshallow`, " +
	"or check out with `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab"

// fetchAdvice says how to get a ref that the repository lacks.
func (r *Repo) fetchAdvice(ctx context.Context, ref string) string {
	advice := r.refAdvice(ctx, ref)
	if r.shallow(ctx) {
		advice += "; also, " + shallowAdvice
	}
	return advice
}

func (r *Repo) refAdvice(ctx context.Context, ref string) string {
	const spelling = "check its spelling"
	listed, _ := r.line(ctx, "remote") // Without the list the advice is only less exact.
	remotes := strings.Fields(listed)
	if len(remotes) == 0 || strings.ContainsAny(ref, "~^:@ ") {
		return spelling
	}
	// CI clones often track a single branch, and then only a full refspec creates the ref.
	if remote, branch, _ := strings.Cut(ref, "/"); branch != "" && slices.Contains(remotes, remote) {
		return fmt.Sprintf("%s, or run `git fetch %s %s:refs/remotes/%s`", spelling, remote, branch, ref)
	}
	remote := remotes[0]
	if slices.Contains(remotes, "origin") {
		remote = "origin"
	}
	if _, err := r.line(ctx, "show-ref", "--verify", "refs/remotes/"+remote+"/"+ref); err == nil {
		return fmt.Sprintf("use %s/%s", remote, ref)
	}
	return fmt.Sprintf("%s, or run `git fetch %s %s:%s` for a branch or `git fetch --tags %s` for a tag",
		spelling, remote, ref, ref, remote)
}

func (r *Repo) shallow(ctx context.Context) bool {
	answer, err := r.line(ctx, "rev-parse", "--is-shallow-repository")
	return err == nil && answer == "true"
}
