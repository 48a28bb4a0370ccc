package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// publishWait is how long the server may take to add a new CRD to its OpenAPI.
const publishWait = 30 * time.Second

// kubeconform validates offline, with the schemas that the stock server publishes once it has the chart.
func (r *runner) kubeconform(ctx context.Context, chart string, objects []object) (*contender, error) {
	c := &contender{
		name:    "`helm template`, then kubeconform",
		missing: missing(r.tools.kubeconform, r.tools.helm, r.tools.etcd, r.tools.apiserver),
	}
	if c.missing != "" {
		return c, nil
	}
	dir, err := os.MkdirTemp(r.dir, "schemas-")
	if err != nil {
		return nil, err
	}
	err = r.withInstalled(ctx, new(tree), chart, objects, func(cluster *stockCluster) error {
		return writeSchemas(ctx, cluster, objects, dir)
	})
	if err != nil {
		return nil, fmt.Errorf("make schemas for kubeconform: %w", err)
	}

	c.run = func(ctx context.Context, processes *tree) error {
		manifest, err := processes.output(r.templateCommand(ctx, chart))
		if err != nil {
			return err
		}
		cmd := r.command(ctx, r.tools.kubeconform, "-summary", "-output", "json", "-ignore-missing-schemas",
			"-schema-location", filepath.Join(dir, "{{.Group}}-{{.ResourceAPIVersion}}-{{.ResourceKind}}.json"))
		cmd.Stdin = bytes.NewReader(manifest)
		output, exit := processes.output(cmd)
		var report struct {
			Summary struct{ Valid, Invalid, Errors, Skipped int }
		}
		// An invalid object was validated all the same, so the exit status alone does not decide.
		err = json.Unmarshal(output, &report)
		if err != nil || report.Summary.Errors > 0 || report.Summary.Valid == 0 {
			return errors.Join(errors.New("kubeconform did not validate the chart"), exit, err)
		}
		c.note = fmt.Sprintf("%d valid, %d invalid, %d without a schema; "+
			"local schemas from the stock server's OpenAPI, unknown fields allowed",
			report.Summary.Valid, report.Summary.Invalid, report.Summary.Skipped)
		return nil
	}
	return c, nil
}

// writeSchemas leaves out a kind that the server does not publish in time; kubeconform then counts it as skipped.
func writeSchemas(ctx context.Context, cluster *stockCluster, objects []object, dir string) error {
	kinds := map[schema.GroupVersionKind]bool{}
	for _, o := range objects {
		kinds[o.GroupVersionKind()] = true
	}
	for deadline := time.Now().Add(publishWait); len(kinds) > 0 && time.Now().Before(deadline); {
		for kind := range kinds {
			path, group := "/openapi/v3/apis/"+kind.GroupVersion().String(), kind.Group
			if group == "" {
				path, group = "/openapi/v3/api/"+kind.Version, kind.Version
			}
			document, err := cluster.get(ctx, path)
			if err != nil {
				continue
			}
			content, err := jsonSchemaOf(document, kind)
			if err != nil {
				return fmt.Errorf("read %s: %w", path, err)
			}
			if content == nil {
				continue
			}
			name := fmt.Sprintf("%s-%s-%s.json", group, kind.Version, strings.ToLower(kind.Kind))
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				return err
			}
			delete(kinds, kind)
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
