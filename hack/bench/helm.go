package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type object = metav1.PartialObjectMetadata

func (r *runner) templateCommand(ctx context.Context, chart string) *exec.Cmd {
	return r.command(ctx, r.tools.helm, "template", releaseName, chart)
}

func (r *runner) helmTemplate(chart string) *contender {
	return &contender{
		name: "`helm template`", note: "validates nothing", missing: missing(r.tools.helm),
		run: func(ctx context.Context, processes *tree) error {
			_, err := processes.output(r.templateCommand(ctx, chart))
			return err
		},
	}
}

// renderedObjects is empty without Helm, when no baseline that needs it runs either.
func (r *runner) renderedObjects(ctx context.Context, chart string) ([]object, error) {
	if missing(r.tools.helm) != "" {
		return nil, nil
	}
	manifest, err := new(tree).output(r.templateCommand(ctx, chart))
	if err != nil {
		return nil, err
	}
	var objects []object
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest)); ; {
		var o object
		switch err := decoder.Decode(&o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("read the output of helm template: %w", err)
		case o.Kind != "":
			objects = append(objects, o)
		}
	}
}

// hangsOnHooks reports whether helm install would wait for a Pod, which never runs without a kubelet.
func hangsOnHooks(objects []object) bool {
	return slices.ContainsFunc(objects, func(o object) bool {
		return (o.Kind == "Job" || o.Kind == "Pod") && strings.Contains(o.Annotations["helm.sh/hook"], "-install")
	})
}
