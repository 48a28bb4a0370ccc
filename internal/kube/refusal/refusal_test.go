package refusal_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
)

// want describes a fault. pathEnd stands in for path where servers differ.
type want struct {
	kind                         refusal.Kind
	path, pathEnd, text, subject string
	masks                        bool
}

func parse(t testing.TB, document string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), &parsed.Object); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func check(t *testing.T, err error, got []refusal.Fault, wanted []want) {
	t.Helper()
	if !slices.EqualFunc(got, wanted, func(f refusal.Fault, w want) bool {
		path := f.Path.String()
		return f.Kind == w.kind && f.Subject == w.subject && f.Masks == w.masks &&
			(path == w.path || w.pathEnd != "" && strings.HasSuffix(path, w.pathEnd)) &&
			strings.HasPrefix(f.Message, path) && strings.Contains(f.Message, w.text) && len(f.Message) < 400
	}) {
		t.Errorf("for %.1500s\n got %+v\nwant %+v", err, got, wanted)
	}
}

func answer(code int32, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
}

func invalid(name string, causes ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "Deployment"}, name, causes)
}

func TestRead(t *testing.T) {
	replicas := field.NewPath("spec", "replicas")
	for name, c := range map[string]struct {
		err  error
		want want
	}{
		"policy": {
			answer(422, `deployments.apps "web" is forbidden: `+
				`ValidatingAdmissionPolicy 'cap' with binding 'b' denied request: exceeded quota: x`),
			want{kind: refusal.Policy, subject: "cap", text: "denied request"},
		},
		"mutating policy": {
			answer(403, `pods "web" is forbidden: policy "sidecar" with binding "b" denied request: no such key`),
			want{kind: refusal.Policy, subject: "sidecar"},
		},
		"exceeded quota": {
			answer(403, `pods "web" is forbidden: exceeded quota: compute, requested: pods=1`),
			want{kind: refusal.Quota, subject: "compute"},
		},
		"failed quota": {
			answer(403, `pods "web" is forbidden: failed quota: compute: must specify cpu`),
			want{kind: refusal.Quota, subject: "compute"},
		},
		"etcd limit": {answer(500, "etcdserver: request is too large"), want{kind: refusal.TooLarge}},
		"not ready": {
			answer(403, `pods "web" is forbidden: not yet ready to handle request`),
			want{kind: refusal.ServerFault},
		},
		"throttled": {apierrors.NewTooManyRequests("later", 1), want{kind: refusal.ServerFault}},
		"timeout":   {apierrors.NewTimeoutError("slow", 1), want{kind: refusal.ServerFault}},
		"storage":   {answer(500, "etcdserver: leader changed"), want{kind: refusal.ServerFault}},
		"no answer": {context.DeadlineExceeded, want{kind: refusal.ServerFault}},
		"not found": {answer(404, `deployments.apps "web" not found`), want{kind: refusal.Other}},
		"merge key": {
			answer(500, "map: map[value:hunter22] does not contain declared merge key: name"),
			want{text: "repeated key: does not contain"},
		},
		"strict decoding": {
			answer(400, `Deployment in version "v1" cannot be handled as a Deployment: `+
				`strict decoding error: unknown field "spec.replica"`),
			want{kind: refusal.UnknownField, path: "spec.replica", masks: true},
		},
		"patch is not shown": {
			invalid("web", field.Invalid(field.NewPath("patch"), strings.Repeat("x", 500), "bad")),
			want{text: "bad", masks: true},
		},
		"causes on one field": {
			invalid("web", field.Invalid(replicas, 3, "too odd"), field.Invalid(replicas, 3, "too few")),
			want{path: "spec.replicas", text: "spec.replicas: Invalid value: 3: too odd; too few"},
		},
		"wrapped and joined": {
			fmt.Errorf("install: %w", errors.Join(errors.New("other"), invalid("web", field.Required(replicas, "")))),
			want{path: "spec.replicas"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, c.err, refusal.Read(c.err, parse(t, deployment("web", "", "", ""))), []want{c.want})
		})
	}
	if faults := refusal.Read(nil, nil); faults != nil {
		t.Errorf("no error gave %v", faults)
	}
}

func TestUnknownFields(t *testing.T) {
	warnings := []string{`unknown field "spec.a.b"`, "v1 is deprecated"}
	paths, others := refusal.UnknownFields(warnings, parse(t, widget("a.b: 1")))
	if !reflect.DeepEqual(paths, []fieldpath.Path{fieldpath.Keys("spec", "a.b")}) ||
		!slices.Equal(others, []string{"v1 is deprecated"}) {
		t.Errorf("got %v and %q", paths, others)
	}
}

func TestMask(t *testing.T) {
	document, spec := widget("size: a, tier: b, parts: [1, 2, 3]"), fieldpath.Keys("spec")
	original := parse(t, document)
	masked := refusal.Mask(original, []refusal.Fault{
		{Path: spec.Child("size"), Masks: true}, {Path: spec.Child("tier")}, {Masks: true},
		{Path: spec.Child("parts").Item(0), Masks: true}, {Path: spec.Child("parts").Item(2), Masks: true},
	})
	if !reflect.DeepEqual(masked, parse(t, widget("tier: b, parts: [2]"))) ||
		!reflect.DeepEqual(original, parse(t, document)) {
		t.Errorf("got %v, and the original is now %v", masked, original)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`Invalid value: "web": bad`,
		`Invalid value: "string": x in body must be of type integer: "string"`,
		"Apply failed with 2 conflicts: conflicts with \"a\" using v1:\n- .spec.replicas\n" +
			"- .spec.template.spec.containers[name=\"web\"]",
		"failed to create typed patch object: errors:\n  .spec: element 0: bad\n" +
			"  .spec.template.spec.containers: duplicate entries for key [name=\"web\"]",
		`pods "web" is forbidden: exceeded quota: a`, "",
	} {
		f.Add(seed, int32(500))
	}
	submitted := parse(f, deployment("web", "", "", ""))
	f.Fuzz(func(t *testing.T, text string, code int32) {
		withCause := apierrors.NewInvalid(schema.GroupKind{}, "web", nil)
		withCause.ErrStatus.Details.Causes = []metav1.StatusCause{
			{Field: "spec.template.labels", Message: text},
			{Field: "spec.template.spec.containers.name", Message: text},
			{Field: text, Message: "Required value"},
		}
		for _, err := range []error{errors.New(text), answer(code, text), withCause} {
			faults := refusal.Read(err, submitted)
			malformed := func(f refusal.Fault) bool { return f.Message == "" || strings.Contains(f.Message, "\n") }
			if len(faults) == 0 || slices.ContainsFunc(faults, malformed) {
				t.Errorf("got %+v", faults)
			}
			refusal.Mask(submitted, faults)
		}
	})
}
