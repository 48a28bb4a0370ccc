package record

import (
	"context"
	"encoding/base64"
	"reflect"
	"strings"
	"testing"

	release3 "helm.sh/helm/v3/pkg/release"
	driver3 "helm.sh/helm/v3/pkg/storage/driver"
	release4 "helm.sh/helm/v4/pkg/release/v1"
	driver4 "helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

const (
	kept = "---\n# Source: c/templates/a.yaml\napiVersion: v1\nkind: ConfigMap\n" +
		"metadata: {name: a}\ndata:\n  text: |+\n    --- x\n\n"
	removed  = "---\n# Source: c/templates/old.yaml\napiVersion: v1\nkind: Old\nmetadata: {name: o}\n"
	unusable = "---\n# only a comment\n---\n{ not yaml\n"
	list     = "---\n# Source: c/templates/list.yaml\n{apiVersion: v1, kind: List, " +
		"items: [{kind: Old, metadata: {name: p}}, {kind: Secret, metadata: {name: b}}]}\n"
	manifest = kept + removed + unusable + list
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isOld(object *unstructured.Unstructured) bool { return object.GetKind() == "Old" }

func names(manifest string) (found string) {
	for _, part := range yamldoc.Parts(manifest) {
		template := strings.TrimPrefix(sourceComment.FindString(part.Body), "# Source: c/templates/")
		for _, object := range yamldoc.Objects(part.Body) {
			found += object.GetName() + "@" + template + " "
		}
	}
	return found
}

// slot holds the one Secret that Helm's own driver writes and reads.
type slot struct {
	typedcorev1.SecretInterface
	secret *corev1.Secret
}

func (s *slot) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	s.secret = secret
	return secret, nil
}

func (s *slot) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return s.secret, nil
}

func (s *slot) object(t testing.TB) *unstructured.Unstructured {
	s.secret.Kind = "Secret"
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.secret)
	must(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func (s *slot) dropOld(t *testing.T) {
	edited, err := Without(s.object(t), isOld)
	must(t, err)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(edited.Object, s.secret))
}

func TestObjectsAreTheManifestsAndThenTheHooks(t *testing.T) {
	release := Release{Manifest: manifest, Hooks: []Hook{{Manifest: "{kind: Job, metadata: {name: h}}"}}}
	got := ""
	for _, object := range release.Objects() {
		got += object.GetName()
	}
	if want := "aopbh"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHelm3RecordsDecodeAndSurviveAnEdit(t *testing.T) {
	stored := &slot{}
	helm := driver3.NewSecrets(stored)
	must(t, helm.Create("r", &release3.Release{
		Name: "r", Namespace: "n", Version: 2, Manifest: manifest, Config: map[string]any{"a": "b"},
		Info:  &release3.Info{Status: release3.StatusDeployed, Notes: "notes"},
		Hooks: []*release3.Hook{{Path: "old", Manifest: removed}, {Path: "kept", Manifest: kept, Weight: 5}},
	}))
	decoded, err := Decode(stored.object(t))
	must(t, err)
	want := &Release{
		Name: "r", Namespace: "n", Status: "deployed", Revision: 2, Manifest: manifest,
		Hooks: []Hook{{"old", removed}, {"kept", kept}},
	}
	if !reflect.DeepEqual(decoded, want) {
		t.Errorf("got %+v", decoded)
	}

	stored.dropOld(t)
	edited, err := helm.Get("r")
	must(t, err)
	if !strings.HasPrefix(edited.Manifest, kept+unusable) || names(edited.Manifest) != "a@a.yaml b@list.yaml " {
		t.Errorf("the manifest is now:\n%s", edited.Manifest)
	}
	if len(edited.Hooks) != 1 || edited.Hooks[0].Weight != 5 ||
		edited.Config["a"] != "b" || edited.Info.Notes != "notes" {
		t.Errorf("the release is now %+v", edited)
	}
}

func TestHelm4RecordsKeepTheirOwnFields(t *testing.T) {
	stored := &slot{}
	helm := driver4.NewSecrets(stored)
	must(t, helm.Create("r", &release4.Release{
		Name: "r", Manifest: kept + removed, ApplyMethod: "ssa", Info: &release4.Info{Status: "failed"},
	}))
	stored.dropOld(t)
	got, err := helm.Get("r")
	must(t, err)
	if edited := got.(*release4.Release); edited.Manifest != kept || edited.ApplyMethod != "ssa" {
		t.Errorf("the release is now %+v", edited)
	}
}

func TestCurrent(t *testing.T) {
	for statuses, want := range map[string]int{
		"superseded deployed": 2, "deployed deployed": 2, "deployed failed": 1, "failed failed": 2, "superseded": 1,
		"deployed pending-upgrade": 0, "superseded uninstalled": 0,
	} {
		var history []*Release
		for i, status := range strings.Fields(statuses) {
			history = append([]*Release{{Revision: i + 1, Status: status}}, history...)
		}
		last, current := Current(history)
		got := 0
		if current != nil {
			got = current.Revision
		}
		if last != history[0] || got != want {
			t.Errorf("%s: last is %d and current %d, want current %d", statuses, last.Revision, got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"name":"r","manifest":"---\nkind: Old\n---\nitems: [{kind: Old}, {kind: A}, 1]",` +
		`"hooks":[null,{"manifest":"kind: Old"}]}`))
	f.Add([]byte("\x1f\x8b\x08 not gzip"))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, content []byte) {
		configMap := &unstructured.Unstructured{Object: map[string]any{
			"kind": "ConfigMap", "data": map[string]any{"release": base64.StdEncoding.EncodeToString(content)},
		}}
		before, err := Decode(configMap)
		untouched, editErr := Without(configMap, func(*unstructured.Unstructured) bool { return false })
		if err != nil || editErr != nil {
			return
		}
		after, err := Decode(untouched)
		must(t, err)
		if names(after.Manifest) != names(before.Manifest) {
			t.Errorf("dropping nothing turned %q into %q", before.Manifest, after.Manifest)
		}
		_, err = Without(configMap, isOld)
		must(t, err)
	})
}
