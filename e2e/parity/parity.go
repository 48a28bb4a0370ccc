// Package parity holds chartcheck's results against what the unmodified Helm SDK does on a sandbox
// that has the same contents. Only tests use it.
//
// Helm must succeed exactly where chartcheck finds no error. Where both fail, Helm must name an
// object that chartcheck blames. Where both succeed, they must have stored the same.
package parity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Major is the Helm major of a result, or 0 if it has none.
func Major(result finding.Result) int {
	first, _, _ := strings.Cut(result.Helm, ".")
	major, _ := strconv.Atoi(first)
	return major
}

// Compare returns how each result differs from Helm, or "" where it does not. The results must be
// made with --diff and have no error ignored. A nil target is a blank cluster.
func (p *Pool) Compare(
	ctx context.Context, target *Cluster, command Command, results []finding.Result,
) (disparities []string, err error) {
	t := &trial{command: command, blank: target == nil || command.noCluster}
	options := p.Blank
	if !t.blank {
		options = target.options
		if t.contents, err = target.contents(ctx); err != nil {
			return nil, err
		}
	}
	options.PodSecurity = command.podSecurity
	if command.kubeVersion != "" {
		if options.Minor, err = strconv.Atoi(strings.TrimPrefix(command.kubeVersion, "1.")); err != nil {
			return nil, err
		}
	}
	if t.cluster, err = p.take(ctx, options); err != nil {
		return nil, err
	}
	for _, result := range results {
		disparity, err := t.compare(ctx, result)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("with Helm %d: %w", Major(result), err), t.cluster.Stop())
		}
		disparities = append(disparities, disparity)
	}
	return disparities, p.giveBack(t.cluster)
}

// trial is one dryrun, on the cluster that stands in for its target.
type trial struct {
	command  Command
	cluster  *Cluster
	blank    bool
	contents []sandbox.Object
}

func (t *trial) compare(ctx context.Context, result finding.Result) (string, error) {
	major, command := Major(result), t.command
	// A name that is not given is chartcheck's to choose, and so is an administrator, if it says so.
	command.Release = cmp.Or(command.Release, result.Release, "unnamed")
	if t.blank || command.rights == "admin" || slices.ContainsFunc(result.Findings, assumesAdmin) {
		command.User = ""
	}
	applied, err := t.prepare(ctx, major, command)
	if err != nil {
		return "", err
	}
	helm, err := t.cluster.Helm(ctx, major, command)
	if err != nil {
		return "", err
	}
	if disparity := compareVerdicts(helm.Err, result); disparity != "" || helm.Err != nil {
		return disparity, nil
	}
	if difference := compareDiffs(append(applied, shown(helm, command)...), result.Diff); difference != "" {
		return "--diff differs (-Helm +chartcheck):\n" + difference, nil
	}
	if _, err := t.prepare(ctx, major, command); err != nil {
		return "", err
	}
	rendered, err := t.cluster.render(ctx, major, command)
	if err != nil {
		return "", err
	} else if rendered.Err != nil {
		return "Helm succeeds, and render fails: " + rendered.Err.Error(), nil
	}
	difference, err := compareStored(helm, rendered)
	if difference != "" {
		difference = "the stored objects differ (-Helm +render):\n" + difference
	}
	return difference, err
}

// prepare returns the changes of --apply-crds.
func (t *trial) prepare(ctx context.Context, major int, command Command) ([]change, error) {
	if err := t.cluster.restore(ctx, t.contents); err != nil {
		return nil, err
	}
	if command.User != "" {
		if err := t.cluster.AwaitPublished(ctx); err != nil {
			return nil, err
		}
	}
	if err := t.cluster.furnish(ctx, major, command, t.blank); err != nil || !command.applyCRDs {
		return nil, err
	}
	return t.cluster.applyCRDs(ctx, command)
}

func assumesAdmin(f finding.Finding) bool {
	return f.Rule == "admin-rights"
}

func compareVerdicts(failure error, result finding.Result) string {
	faults := slices.DeleteFunc(slices.Clone(result.Findings), func(f finding.Finding) bool {
		return f.Severity != finding.Error
	})
	switch {
	case failure == nil && len(faults) == 0:
		return ""
	case failure == nil:
		return "Helm succeeds, and chartcheck has the error: " + faults[0].Message
	case len(faults) == 0:
		return "chartcheck has no error, and Helm fails: " + failure.Error()
	case !slices.ContainsFunc(faults, func(f finding.Finding) bool { return explains(f, failure) }):
		return "Helm fails on something that chartcheck does not blame: " + failure.Error()
	}
	return ""
}

// explains keeps a cluster that is set up wrongly from agreeing with every error.
func explains(f finding.Finding, failure error) bool {
	if f.Object == nil || f.Detail != "" && strings.Contains(failure.Error(), f.Detail) {
		return true
	}
	if f.Rule == "forbidden" && apierrors.IsForbidden(failure) {
		// The right that is missing may be to another object than the one that needs it.
		return true
	}
	name := regexp.MustCompile(`["/ ]` + regexp.QuoteMeta(f.Object.Name) + `([": ,]|$)`)
	return name.MatchString(failure.Error())
}
