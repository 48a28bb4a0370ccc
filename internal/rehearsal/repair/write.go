package repair

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/shellword"
)

// writer writes the files, and keeps the first error.
type writer struct {
	dir, kubectl string
	steps        []finding.Repair
	err          error
}

// Write puts the repairs into a folder, and returns them with commands for the same cluster.
func (s *Set) Write(dir string, connection plan.Connection) ([]finding.Repair, error) {
	w := &writer{dir: dir, kubectl: "kubectl", err: os.MkdirAll(dir, 0o755)}
	if connection.Kubeconfig != "" {
		w.kubectl += " --kubeconfig " + shellword.Join(connection.Kubeconfig)
	}
	if connection.Context != "" {
		w.kubectl += " --context " + shellword.Join(connection.Context)
	}
	if s.mended != nil {
		// A record holds the release's Secrets and values.
		original := w.file(s.mended.GetName()+".original.yaml", 0o600, s.original)
		w.step(fmt.Sprintf("the release record without %s; %s is the original",
			strings.Join(s.removed, ", "), original),
			"replace -f", w.file(s.mended.GetName()+".yaml", 0o600, s.mended))
	}
	for _, patch := range s.patches {
		name := patch.Stated.GetName()
		w.step("a patch that clears the v1beta1 leftovers of CRD "+name,
			"patch crd "+shellword.Join(name)+" --type=merge --patch-file",
			w.file(name+".patch.yaml", 0o644, patch.Stated))
	}
	if len(s.crds) > 0 {
		objects := make([]*unstructured.Unstructured, len(s.crds))
		for i, object := range s.crds {
			objects[i] = object.Stated
		}
		w.step("the CRDs of crds/ that Helm does not apply", "apply --server-side --force-conflicts -f",
			w.file("crds.yaml", 0o644, objects...))
	}
	if w.err != nil {
		return nil, fmt.Errorf("writing the repairs to --fix-dir: %w", w.err)
	}
	return w.steps, nil
}

func (w *writer) step(summary, arguments, file string) {
	command := w.kubectl + " " + arguments + " " + shellword.Join(file)
	w.steps = append(w.steps, finding.Repair{Summary: summary, File: file, Command: command})
}

// file removes any earlier file first, as writing over one would keep its mode.
func (w *writer) file(name string, mode fs.FileMode, objects ...*unstructured.Unstructured) string {
	path := filepath.Join(w.dir, filepath.Base(name))
	var content []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		content, w.err = slices.Concat(content, []byte("---\n"), document), cmp.Or(w.err, err)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		w.err = cmp.Or(w.err, err)
	}
	if w.err == nil {
		w.err = os.WriteFile(path, content, mode)
	}
	return path
}
