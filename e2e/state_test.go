package e2e

import (
	"context"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

func (s *scenario) objects(files []string) (objects []sandbox.Object) {
	for _, file := range files {
		objects = append(objects, testenv.Objects(s.t, s.ReadFile(file))...)
	}
	return objects
}

// seed FILE... stores objects in the target as they are, with their status and no validation.
func (s *scenario) seed(args []string) {
	objects := s.objects(args)
	s.Check(s.target.Seed(s.t.Context(), objects...))
	for _, object := range objects {
		s.doControllersWork(object)
	}
}

// apply FILE... does what "kubectl apply --server-side --force-conflicts" does.
func (s *scenario) apply(args []string) {
	client, err := dynamic.NewForConfig(s.target.Config())
	s.Check(err)
	for _, object := range s.objects(args) {
		resource := client.Resource(object.Resource.WithVersion(object.GroupVersionKind().Version)).Namespace(object.GetNamespace())
		_, err := resource.Apply(s.t.Context(), object.GetName(), object.Unstructured, metav1.ApplyOptions{FieldManager: "kubectl", Force: true})
		s.Check(err)
		s.doControllersWork(object)
	}
}

// doControllersWork gives a Namespace its ServiceAccount, and waits until a CRD is served.
func (s *scenario) doControllersWork(object sandbox.Object) {
	switch object.GetKind() {
	case "Namespace":
		account := "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: " + object.GetName() + "}}"
		s.Check(s.target.Seed(s.t.Context(), testenv.Objects(s.t, account)...))
	case "CustomResourceDefinition":
		s.awaitServed(object.Unstructured)
	}
}

func (s *scenario) awaitServed(definition *unstructured.Unstructured) {
	client, err := discovery.NewDiscoveryClientForConfig(s.target.Config())
	s.Check(err)
	plural, group, _ := strings.Cut(definition.GetName(), ".")
	s.Check(wait.PollUntilContextTimeout(s.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		// An aggregated API with no server fails its own group only.
		_, lists, _ := client.ServerGroupsAndResources()
		return slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
			return strings.HasPrefix(list.GroupVersion, group+"/") &&
				slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == plural })
		}), nil
	}))
}

// deploy [FLAG...] RELEASE CHART has Helm install or upgrade a release in the target.
func (s *scenario) deploy(args []string) {
	var options render.Options
	var values render.Values
	flags := flag.NewFlagSet("deploy", flag.ContinueOnError)
	major := flags.Int("helm", 3, "")
	flags.StringVar(&options.Namespace, "n", "default", "")
	flags.StringVar(&options.StorageNamespace, "storage-namespace", "", "")
	flags.BoolVar(&options.ConfigMapDriver, "configmap", false, "")
	flags.Func("set", "", func(value string) error { values.Set = append(values.Set, value); return nil })
	s.Check(flags.Parse(args))
	options.Release = flags.Arg(0)
	helm, err := render.New(*major)
	s.Check(err)
	loaded, err := helm.Load(s.t.Context(), render.Source{Ref: s.MkAbs(flags.Arg(1))}, values, io.Discard)
	s.Check(err)
	run, err := helm.Deploy(s.t.Context(), render.Cluster{Config: s.target.Config(), ValidatesFields: true}, loaded, options)
	s.Check(err)
	s.Check(run.Err)
	for _, step := range run.Steps {
		s.Check(step.Err)
		if step.Stored != nil {
			s.doControllersWork(sandbox.Object{Unstructured: step.Stored})
		}
	}
}

// record [FLAG...] RELEASE MANIFEST stores a revision that Helm could not make on the target today.
func (s *scenario) record(args []string) {
	flags := flag.NewFlagSet("record", flag.ContinueOnError)
	namespace := flags.String("n", "default", "")
	revision := flags.Int("revision", 1, "")
	status := flags.String("status", "deployed", "")
	s.Check(flags.Parse(args))
	client, err := kubernetes.NewForConfig(s.target.Config())
	s.Check(err)
	s.Check(storage.Init(driver.NewSecrets(client.CoreV1().Secrets(*namespace))).Create(&release.Release{
		Name: flags.Arg(0), Namespace: *namespace, Version: *revision, Manifest: s.ReadFile(flags.Arg(1)),
		Info:  &release.Info{Status: release.Status(*status)},
		Chart: &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: flags.Arg(0), Version: "0.1.0"}},
	}))
}

// repair SHELL gives a shell each command that the last --fix-dir printed. They need kubectl.
func (s *scenario) repair(args []string) {
	repairs := s.report.Results[0].Repairs
	if repairs == nil {
		s.Fatalf("the last run wrote no repairs")
	}
	for _, step := range repairs.Steps {
		s.Check(s.Exec(args[0], "-c", step.Command))
	}
}
