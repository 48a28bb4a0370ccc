package request

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/render"
)

// ReadStdin fills values.Stdin if they, or the other files, name the file "-". It is read once,
// since the values may be used many times.
func ReadStdin(values *render.Values, stdin io.Reader, otherFiles ...string) (err error) {
	if !slices.ContainsFunc(slices.Concat(valueFiles(*values), otherFiles), isStdin) {
		return nil
	}
	if values.Stdin, err = io.ReadAll(stdin); err != nil {
		return fmt.Errorf("reading values from standard input: %w", err)
	}
	return nil
}

func isStdin(file string) bool {
	return strings.TrimSpace(file) == "-"
}

// valueFiles lists the files of -f and --set-file.
func valueFiles(values render.Values) []string {
	files := slices.Clone(values.Files)
	for _, assignments := range values.SetFile {
		// The rehearsal reports a flag that does not parse.
		_, _ = strvals.ParseFile(assignments, func(file []rune) (any, error) {
			files = append(files, string(file))
			return "", nil
		})
	}
	return files
}

// LocalInputs lists the files and folders that a plan reads, as far as they are not remote.
func LocalInputs(p plan.Plan) []string {
	paths := slices.Concat(p.Cluster.CRDs, p.Cluster.Objects, []string{p.Cluster.Target.Snapshot})
	for _, op := range p.Ops {
		chart := op.Release.Chart
		// An archive, or a chart that is broken for now, has no dependencies to follow.
		dependencies, _ := charttree.LocalDependencies(chart.Source.Ref)
		paths = slices.Concat(paths, []string{chart.Source.Ref}, dependencies, valueFiles(chart.Values))
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return path == "" || isStdin(path) || strings.Contains(path, "://")
	})
}
