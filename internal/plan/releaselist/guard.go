package releaselist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
)

// Allowed is what the command line lets the list do, though a pull request can edit that.
type Allowed struct {
	// Programs are post-renderers and downloader plugins.
	Programs bool
	// Credentials may go to other hosts than their own.
	Credentials bool
	// Files outside the checkout may be read.
	Files bool
}

// guard holds a list to what is allowed.
type guard struct {
	Allowed
	// root is canonical.
	root string
}

func newGuard(ctx context.Context, listFile string, allowed Allowed) guard {
	root := charttree.Canonical(filepath.Dir(listFile))
	if repo, err := gitrepo.Open(ctx, root); err == nil {
		root = charttree.Canonical(repo.Root)
	}
	return guard{allowed, root}
}

func notAllowed(what, word string) error {
	return fmt.Errorf("%s, which only the command line can allow, with --allow %s", what, word)
}

func (g guard) checkOptions(release plan.Release) error {
	switch {
	case release.Options.PostRenderer != "" && !g.Programs:
		return notAllowed("--post-renderer runs a program", "programs")
	case release.Chart.Source.PassCredentials && !g.Credentials:
		return notAllowed("--pass-credentials sends a repository's credentials to other hosts", "credentials")
	case release.Options.EnableDNS && !g.Credentials:
		return notAllowed("--enable-dns lets a template send what it can read to any name server", "credentials")
	}
	return nil
}

func (g guard) checkScheme(address string) error {
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case !isURL, slices.Contains([]string{"http", "https", "oci"}, scheme):
		return nil
	case scheme == "file":
		return errors.New("give a path, and no file:// address")
	case !g.Programs:
		return notAllowed(scheme+":// runs a downloader plugin", "programs")
	}
	return nil
}

// inputsOf returns what is read for a file or a chart, which is also what its links and its
// file:// dependencies lead to.
func (g guard) inputsOf(path string) (charttree.Inputs, error) {
	if _, file, isURL := strings.Cut(path, "://"); isURL {
		// A plugin's address, such as secrets://prod.yaml, may name a file. Where there is such a path, so may any.
		inputs, _ := charttree.InputsOf(file)
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s is both an address and a path", path)
		} else if _, err := os.Lstat(file); err != nil {
			inputs = nil
		}
		return inputs, g.checkScheme(path)
	}
	inputs, err := charttree.InputsOf(path)
	for _, input := range inputs {
		inside, err := filepath.Rel(g.root, input)
		switch {
		case g.Files:
		case err != nil || !filepath.IsLocal(inside):
			return nil, notAllowed(fmt.Sprintf("%s leads outside the checkout, to %s", path, input), "files")
		case slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(inside)), "/"), ".git"):
			return nil, notAllowed(path+" leads into .git, where credentials may be", "files")
		}
	}
	return inputs, err
}
