package recall

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	jsoniter "github.com/json-iterator/go"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/sandbox"
)

// answer is a response, with all that came of its request.
type answer struct {
	status int
	header http.Header
	body   []byte
	calls  []call
	left   sandbox.Value
}

func (a *answer) size() int {
	size := len(a.body) + len(a.left.Bytes)
	for _, each := range a.calls {
		size += len(each.review) + len(each.answer)
	}
	return size
}

// RoundTrip asks the server unless it has the answer.
func (m *Memory) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	window, body, err := m.windowFor(request)
	if err != nil {
		return nil, err
	}
	// Such a request is about one revision of the object, whatever its content.
	if window == nil || bytes.Contains(body, []byte("resourceVersion")) {
		return m.server.RoundTrip(request)
	}
	found, err := m.sandbox.Value(ctx, window.key)
	if err != nil {
		return nil, err
	}
	asked := window.question(request, body, found)
	given := m.find(asked)
	if given == nil || !window.webhooksAgree(ctx, given.calls) {
		if given, err = window.ask(request); err != nil {
			return nil, err
		} else if given.isLasting() && window.isUnchanged(ctx) {
			m.keep(asked, given)
		}
		return given.response(request, given.left), nil
	}
	if !bytes.Equal(found.Bytes, given.left.Bytes) {
		if found, err = m.sandbox.PutBack(ctx, window.key, given.left.Bytes); err != nil {
			return nil, err
		}
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.recalled++
	}
	return given.response(request, found), nil
}

// bodyOf leaves the body to be sent.
func bodyOf(request *http.Request) ([]byte, error) {
	if request.GetBody == nil {
		return nil, nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

// windowFor reads the body only of a request that may have a window, as a CRD or a record can be a megabyte.
func (m *Memory) windowFor(request *http.Request) (_ *Window, body []byte, err error) {
	asked := apipath.Parse(request)
	key := sandbox.Key{Resource: asked.Resource.GroupResource(), Namespace: asked.Namespace, Name: asked.Name}
	if asked.Subresource != "" || request.GetBody == nil && request.Body != nil || !m.isOpenFor(key.Resource) {
		return nil, nil, nil
	} else if body, err = bodyOf(request); err != nil {
		return nil, nil, err
	}
	if asked.Verb == "create" {
		key.Name = jsoniter.Get(body, "metadata", "name").ToString()
	}
	return m.window(key), body, nil
}

func (w *Window) question(request *http.Request, body []byte, found sandbox.Value) question {
	hash := sha256.New()
	// The headers have the user.
	_, _ = fmt.Fprintf(hash, "%x %s %s %q %d\n", w.surroundings, request.Method, request.URL, request.Header, len(body))
	hash.Write(body)
	hash.Write(found.Bytes)
	return question(hash.Sum(nil))
}

func (w *Window) ask(request *http.Request) (_ *answer, err error) {
	w.takeHeard()
	response, err := w.memory.server.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	given := &answer{status: response.StatusCode, header: response.Header}
	given.body, err = io.ReadAll(response.Body)
	if err := cmp.Or(err, response.Body.Close()); err != nil {
		return nil, err
	}
	given.calls = w.takeHeard()
	given.left, err = w.memory.sandbox.Value(request.Context(), w.key)
	return given, err
}

// isLasting leaves out refusals, some of which pass by themselves. A chart has few of them.
func (a *answer) isLasting() bool {
	for _, each := range a.calls {
		if each.hasFailed {
			return false
		}
	}
	// Admission may have given the object another name, under which nothing would be put back.
	isElsewhere := a.status == http.StatusCreated && a.left.Bytes == nil
	return a.status < http.StatusMultipleChoices && !isElsewhere || a.status == http.StatusNotFound
}

// response shows the object at the revision that it has now.
func (a *answer) response(request *http.Request, now sandbox.Value) *http.Response {
	const field = `"resourceVersion":"%d"`
	body := bytes.ReplaceAll(a.body, fmt.Appendf(nil, field, a.left.Revision), fmt.Appendf(nil, field, now.Revision))
	header := a.header.Clone()
	header.Del("Content-Length")
	return &http.Response{
		Request: request, StatusCode: a.status, Status: http.StatusText(a.status), Header: header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}
