package main

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

type object = *unstructured.Unstructured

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
	return yamldoc.Objects(string(manifest)), nil
}

// hangsOnHooks reports whether helm install would wait for a Pod, which never runs without a kubelet.
func hangsOnHooks(objects []object) bool {
	return slices.ContainsFunc(objects, func(o object) bool {
		runs := o.GetKind() == "Job" || o.GetKind() == "Pod"
		return runs && strings.Contains(o.GetAnnotations()["helm.sh/hook"], "-install")
	})
}
