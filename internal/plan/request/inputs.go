package request

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/render"
)

// ReadPipes reads the values, and the other values files, that can be read only once or only by
// this process. They may be needed many times, and by workers.
func ReadPipes(values *render.Values, stdin io.Reader, otherFiles ...string) (err error) {
	values.Piped = map[string][]byte{}
	for _, file := range slices.Concat(valueFiles(*values), otherFiles) {
		_, isRead := values.Piped[file]
		if isStdin(file) && values.Stdin == nil {
			values.Stdin, err = io.ReadAll(stdin)
		} else if isPipe(file) && !isRead {
			values.Piped[file], err = os.ReadFile(file)
		}
		if err != nil {
			return fmt.Errorf("reading values from %s: %w", file, err)
		}
	}
	return nil
}

// SpoolPipes does the same for the other files of the flags, by putting private copies in their place.
func (c *Copies) SpoolPipes(s *Settings) error {
	s.Cluster.Piped = map[string]string{}
	for _, file := range s.flagFiles() {
		if !isPipe(*file) {
			continue
		}
		folder, err := c.Folder()
		data, readErr := os.ReadFile(*file)
		if err := errors.Join(err, readErr); err != nil {
			return err
		}
		copied := filepath.Join(folder, "piped")
		s.Cluster.Piped[copied], *file = *file, copied
		if err := os.WriteFile(*file, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func isStdin(file string) bool {
	return strings.TrimSpace(file) == "-"
}

var ownDescriptor = regexp.MustCompile(`^/(?:dev/stdin$|dev/fd/|proc/self/fd/)`)

func isPipe(file string) bool {
	info, err := os.Stat(file)
	return err == nil && (info.Mode()&fs.ModeNamedPipe != 0 || ownDescriptor.MatchString(file))
}

// flagFiles are the flags that name something to read, but for the chart and its values.
func (s *Settings) flagFiles() []*string {
	cluster, source := &s.Cluster, &s.Release.Chart.Source
	files := []*string{
		&cluster.Target.Snapshot, &cluster.Target.Connection.Kubeconfig, &cluster.Target.Connection.CAFile,
		&cluster.ServerBinary, &s.Release.Options.PostRenderer,
		&source.CAFile, &source.CertFile, &source.KeyFile, &source.Keyring,
		&source.RegistryConfig, &source.RepositoryConfig,
	}
	for _, paths := range [][]string{cluster.CRDs, cluster.Objects} {
		for i := range paths {
			files = append(files, &paths[i])
		}
	}
	return files
}

// Files lists the files and folders that bear on every chart: the flags', the configuration and those that it names.
func (s *Settings) Files() []string {
	paths := slices.Concat(valueFiles(s.Release.Chart.Values), s.Config.CRDs, []string{s.Config.Path})
	for _, file := range s.flagFiles() {
		paths = append(paths, *file)
	}
	for _, t := range s.Config.Targets {
		paths = append(append(paths, t.Snapshot), t.CRDs...)
	}
	return Local(paths)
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

// Input is what one flag names.
type Input struct {
	Flag  string
	Paths []string
	Kind  InputKind
}

// InputKind is what a path must lead to. The zero value allows a file or a folder.
type InputKind int

// The kinds.
const (
	FileInput InputKind = iota + 1
	ChartInput
)

// InputsOf lists what a check needs beside the chart itself.
func InputsOf(cluster plan.Cluster, release plan.Release) []Input {
	source, connection, program := release.Chart.Source, cluster.Target.Connection, release.Options.PostRenderer
	file := func(flag string, paths ...string) Input { return Input{flag, paths, FileInput} }
	if filepath.Base(program) == program {
		program = "" // It is on the PATH, or a plugin.
	}
	return []Input{
		{Flag: "--crds", Paths: cluster.CRDs}, {Flag: "--objects", Paths: cluster.Objects},
		file("-f or --set-file", valueFiles(release.Chart.Values)...), file("--post-renderer", program),
		file("--snapshot", cluster.Target.Snapshot), file("--server-binary", cluster.ServerBinary),
		file("--kubeconfig", connection.Kubeconfig), file("--kube-ca-file", connection.CAFile),
		file("--ca-file", source.CAFile), file("--cert-file", source.CertFile), file("--key-file", source.KeyFile),
	}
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
	return Local(paths)
}

// Local leaves out what is remote or piped. Of a plugin's address, such as secrets://prod.yaml, it keeps the file.
func Local(paths []string) (kept []string) {
	for _, path := range paths {
		if _, file, isAddress := strings.Cut(path, "://"); isAddress {
			if path = ""; isFile(file) {
				path = file
			}
		}
		if path != "" && !isStdin(path) && !isPipe(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
