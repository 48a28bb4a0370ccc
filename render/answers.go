package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

// statuses keeps the server's last refusal of a request for each object, because Helm 3 turns
// those errors into text.
type statuses struct {
	byObject sync.Map
}

func (r *statuses) record(next http.RoundTripper) http.RoundTripper {
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil || response.StatusCode < http.StatusBadRequest || request.Method == http.MethodPost {
			return response, err
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		if status := (metav1.Status{}); json.Unmarshal(body, &status) == nil && status.Message != "" {
			asked := apipath.Parse(request)
			asked.Verb = ""
			r.byObject.Store(asked, status)
		}
		return response, nil
	})
}

func (r *statuses) last(object *Object) metav1.Status {
	kept, _ := r.byObject.Load(apipath.Request{
		Resource: object.Resource, Namespace: object.Stated.GetNamespace(), Name: object.Stated.GetName(),
	})
	status, _ := kept.(metav1.Status)
	return status
}

// denial is the last refusal, unless that only said that the object is not there.
func (r *statuses) denial(object *Object) error {
	if status := r.last(object); status.Message != "" && status.Reason != metav1.StatusReasonNotFound {
		return &apierrors.StatusError{ErrStatus: status}
	}
	return nil
}

// restore returns Helm's error with the server's status inside it. The causes are sorted: the
// server lists those in a map in another order each time.
func (r *statuses) restore(err error, object *Object) error {
	status := r.last(object)
	if carried := apierrors.APIStatus(nil); errors.As(err, &carried) {
		status = carried.Status()
	}
	if status.Message == "" || !strings.Contains(err.Error(), status.Message) {
		return err
	}
	text := err.Error()
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil {
		status = *status.DeepCopy()
		listed := listOf(status.Details.Causes)
		slices.SortStableFunc(status.Details.Causes, func(a, b metav1.StatusCause) int {
			return cmp.Or(strings.Compare(a.Field, b.Field), strings.Compare(a.Message, b.Message))
		})
		text = strings.Replace(text, listed, listOf(status.Details.Causes), 1)
		status.Message = strings.Replace(status.Message, listed, listOf(status.Details.Causes), 1)
	}
	return renamedError{&apierrors.StatusError{ErrStatus: status}, text}
}

// listOf writes causes as the server's message does, each once.
func listOf(causes []metav1.StatusCause) string {
	var texts []string
	seen := map[string]bool{}
	for _, cause := range causes {
		if text := cause.Field + ": " + cause.Message; !seen[text] {
			seen[text], texts = true, append(texts, text)
		}
	}
	return strings.Join(texts, ", ")
}
