package gate

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/render"
)

func TestOnlyAVerdictOfTheServerIsTolerated(t *testing.T) {
	tolerate := func(cause error) (evidence.Outcome, error) {
		entry := &evidence.Entry{Object: &render.Object{Stated: &unstructured.Unstructured{}}}
		err := read(t.Context(), nil, entry, Answer{Answer: mirror.Answer{Err: cause}, Tolerated: true})
		return entry.Outcome, err
	}
	denial := apierrors.NewForbidden(mirror.Services.GroupResource(), "web", errors.New("no"))
	if outcome, err := tolerate(denial); outcome != evidence.Tolerated || err != nil {
		t.Errorf("a denial gives %q, %v", outcome, err)
	}
	for _, failure := range []error{apierrors.NewInternalError(errors.New("etcd is gone")), errors.New("EOF")} {
		if outcome, err := tolerate(failure); !errors.Is(err, failure) {
			t.Errorf("%v gives %q, %v", failure, outcome, err)
		}
	}
}
