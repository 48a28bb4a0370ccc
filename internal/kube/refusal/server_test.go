package refusal_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

type verb string

const (
	create verb = "create"
	apply  verb = "apply"
	patch  verb = "patch"
)

type server struct {
	*sandbox.Sandbox
	config *rest.Config
}

// startServer runs the stock kube-apiserver that CHARTCHECK_TEST_APISERVER names, or the embedded one.
func startServer(t *testing.T) server {
	t.Helper()
	box := testenv.Sandbox(t, sandbox.Options{Binary: os.Getenv("CHARTCHECK_TEST_APISERVER")})
	s := server{box, box.Config()}
	s.config.WarningHandler = rest.NoWarnings{}
	for _, document := range existingObjects {
		if err := s.write(t, create, parse(t, document), false); err != nil {
			t.Fatalf("create %s: %v", document, err)
		}
	}
	return s
}

func (s server) write(t *testing.T, how verb, object *unstructured.Unstructured, dryRun bool) error {
	t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if err := s.Settle(t.Context(), resource.GroupResource()); err != nil {
		t.Fatal(err)
	}
	client := dynamic.NewForConfigOrDie(s.config).Resource(resource).Namespace(object.GetNamespace())
	var dry []string
	if dryRun {
		dry = []string{metav1.DryRunAll}
	}
	if how == create {
		_, err := client.Create(t.Context(), object, metav1.CreateOptions{DryRun: dry, FieldManager: "kubectl"})
		return err
	}
	body, err := object.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	patchType := map[verb]types.PatchType{apply: types.ApplyPatchType, patch: types.StrategicMergePatchType}[how]
	options := metav1.PatchOptions{DryRun: dry, FieldManager: "helm"}
	_, err = client.Patch(t.Context(), object.GetName(), patchType, body, options)
	return err
}

func (s server) as(user string) server {
	s.config = rest.CopyConfig(s.config)
	s.config.Impersonate.UserName = user
	return s
}

func TestRealAnswers(t *testing.T) {
	s := startServer(t)
	if err := s.SettleRights(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, c := range realCases {
		for _, how := range c.verbs {
			t.Run(fmt.Sprint(c.name, "/", how), func(t *testing.T) {
				if s.Minor() < c.since {
					t.Skipf("needs Kubernetes 1.%d", c.since)
				}
				object := parse(t, c.object)
				err := s.as(c.user).write(t, how, object, true)
				if err == nil {
					t.Fatal("the server accepted the object")
				}
				check(t, err, refusal.Read(fmt.Errorf("from Helm: %w", err), object), c.want)
			})
		}
	}

	t.Run("masking reveals the other faults", func(t *testing.T) {
		object := parse(t, deployment("new", "replicas: -1, replica: 2, minReadySeconds: soon,",
			`env: [{name: A}, {name: A}, {name: ""}], ports: [{containerPort: http}]`, ""))
		var faults []refusal.Fault
		for range 5 {
			masked := refusal.Mask(object, faults)
			faults = refusal.Merge(faults, refusal.Read(s.write(t, apply, masked, true), masked))
		}
		var got []string
		for _, fault := range faults {
			got = append(got, strings.TrimPrefix(fault.Path.String(), firstContainer))
		}
		slices.Sort(got)
		want := []string{
			".env[1]", ".env[2].name", ".ports[0].containerPort",
			"spec.minReadySeconds", "spec.replica", "spec.replicas",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %+v, want faults on %q", faults, want)
		}
	})
}
