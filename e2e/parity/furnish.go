package parity

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/sandbox"
)

// furnish makes true what the command's flags only assume.
func (c *Cluster) furnish(ctx context.Context, major int, command Command, blank bool) error {
	texts, err := assumedTexts(command, blank)
	if err != nil {
		return err
	}
	if err := c.applyTexts(ctx, command.Namespace, texts); err != nil {
		return err
	}
	if _, err := c.reconcile(ctx); err != nil || command.from == "" {
		return err
	}
	earlier, err := earlierCommand(ctx, command)
	if err != nil {
		return err
	}
	outcome, err := c.Helm(ctx, major, earlier)
	if err = errors.Join(err, outcome.Err); err != nil {
		return fmt.Errorf("installing the --from chart: %w", err)
	}
	return nil
}

func assumedTexts(command Command, blank bool) (texts []string, err error) {
	if blank && !command.createNamespace && command.Namespace != "default" {
		texts = append(texts, "{apiVersion: v1, kind: Namespace, metadata: {name: "+command.Namespace+"}}")
	}
	for _, api := range command.apiVersions {
		parts := strings.Split(api, "/")
		if len(parts) != 3 {
			return nil, fmt.Errorf("--api-versions %s names no kind to make a CRD for", api)
		}
		texts = append(texts, fmt.Sprintf(anyFieldsCRD, parts[0], parts[1], parts[2], strings.ToLower(parts[2])))
	}
	for _, path := range slices.Concat(command.crds, command.objects) {
		more, err := readTexts(path)
		if err != nil {
			return nil, err
		}
		texts = append(texts, more...)
	}
	return texts, nil
}

const anyFieldsCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]ss.%[1]s}
spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]ss}, versions: [{name: %[2]s, served: true,
  storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`

// readTexts returns the YAML of a file, a folder or a chart.
func readTexts(path string) (texts []string, err error) {
	if isChart, _ := chartutil.IsChartDir(path); isChart {
		return renderTexts(path)
	}
	files, err := filepath.Glob(filepath.Join(path, "*.yaml"))
	if len(files) == 0 {
		files = []string{path}
	}
	for _, file := range files {
		content, readErr := os.ReadFile(file)
		texts, err = append(texts, string(content)), errors.Join(err, readErr)
	}
	return texts, err
}

func renderTexts(path string) ([]string, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	values, err := chartutil.ToRenderValues(loaded, nil, chartutil.ReleaseOptions{}, nil)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Render(loaded, values)
	return slices.Collect(maps.Values(rendered)), err
}

func (c *Cluster) applyTexts(ctx context.Context, namespace string, texts []string) error {
	objects, err := parseTexts(texts)
	if err != nil {
		return err
	}
	return c.Apply(ctx, namespace, objects...)
}

func parseTexts(texts []string) (objects []*unstructured.Unstructured, err error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.Join(texts, "\n---\n")))
	for {
		var content map[string]any
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if content != nil {
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
	}
}

// applyCRDs is --apply-crds. It returns what it changed, which --diff shows too.
func (c *Cluster) applyCRDs(ctx context.Context, command Command) (changes []change, err error) {
	loaded, err := load3(command)
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, file := range loaded.CRDObjects() {
		texts = append(texts, string(file.File.Data))
	}
	objects, err := parseTexts(texts)
	for _, object := range objects {
		key := sandbox.Key{Resource: definitions, Name: object.GetName()}
		before, beforeErr := c.get(ctx, "v1", key)
		applyErr := c.Apply(ctx, "", object)
		after, afterErr := c.get(ctx, "v1", key)
		changes = append(changes, change{key, before, after})
		err = errors.Join(err, beforeErr, applyErr, afterErr)
	}
	return changes, err
}

// earlierCommand installs the --from chart.
func earlierCommand(ctx context.Context, command Command) (Command, error) {
	earlier := command
	earlier.chart, earlier.wait, earlier.reuse, earlier.skipCRDs = command.path(command.from), false, false, false
	if command.fromValues != nil {
		earlier.values = valueFlags{ValueFiles: command.fromValues}
	}
	if ref, isGit := strings.CutPrefix(command.from, "git:"); isGit {
		earlier.chart = filepath.Join(command.scratch, "earlier.tgz")
		git := exec.CommandContext(ctx, "git", "archive", "--prefix=chart/", "--output", earlier.chart, ref)
		// A GIT_DIR from outside, as in a commit hook, would lead to another repository.
		git.Dir, git.Env = command.chart, []string{"PATH=" + os.Getenv("PATH")}
		if output, err := git.CombinedOutput(); err != nil {
			return earlier, fmt.Errorf("git archive: %w: %s", err, output)
		}
	}
	return earlier, nil
}
