package target

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func answer(w http.ResponseWriter, code int) bool {
	w.WriteHeader(code)
	return true
}

func testPassingFaults(t *testing.T, p *proxy) {
	admin := p.open(t, "")
	var sent atomic.Int32
	p.inject(func(w http.ResponseWriter, _ *http.Request) bool {
		switch sent.Add(1) % 5 {
		case 1:
			return answer(w, http.StatusTooManyRequests)
		case 2:
			return answer(w, http.StatusInternalServerError)
		case 3:
			panic(http.ErrAbortHandler)
		case 4:
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write([]byte("{"))
			return true
		}
		return false
	})
	if object, err := admin.Get(t.Context(), configMapsV1, "default", "c001"); object == nil || err != nil {
		t.Errorf("got %v, %v", object, err)
	}
	if user, err := admin.Rights().User(t.Context()); user.Username != "admin" || err != nil {
		t.Errorf("got %v, %v", user, err)
	}
}

func testLastingFaults(t *testing.T, p *proxy) {
	admin := p.open(t, "")
	for want, inject := range map[string]fault{
		"429": func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Retry-After", "3600")
			return answer(w, http.StatusTooManyRequests)
		},
		"Bearer [hidden]": func(w http.ResponseWriter, r *http.Request) bool {
			http.Error(w, r.Header.Get("Authorization"), http.StatusInternalServerError)
			return true
		},
		"401": func(w http.ResponseWriter, _ *http.Request) bool { return answer(w, http.StatusUnauthorized) },
		"302": func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
			return true
		},
		"no answer in time": func(_ http.ResponseWriter, r *http.Request) bool {
			<-r.Context().Done()
			return true
		},
	} {
		p.inject(inject)
		limit := patience{requestTimeout, 2}
		if want == "no answer in time" {
			limit.timeout = 50 * time.Millisecond
		}
		_, err := admin.Get(limit.in(t.Context()), configMapsV1, "default", "c001")
		wantFailure(t, err, want)
		_, err = Open(limit.in(t.Context()), p.spec(t, ""), nil)
		wantFailure(t, err, want, "--no-cluster")
		_, err = Capture(limit.in(t.Context()), admin, CaptureOptions{})
		wantFailure(t, err, want)
	}
	p.inject(nil)
	if object, err := admin.Get(t.Context(), configMapsV1, "default", "c001"); object == nil || err != nil {
		t.Errorf("after the faults: %v, %v", object, err)
	}
}

func testExpiredToken(t *testing.T, p *proxy) {
	admin, query := p.open(t, ""), Query{Resource: configMapsV1, Namespace: "default"}
	want, err := All(t.Context(), admin, query)
	must(t, err)
	expire := func(times int32, offerToken bool) {
		var expired atomic.Int32
		p.inject(func(w http.ResponseWriter, r *http.Request) bool {
			token := r.URL.Query().Get("continue")
			if token == "" || expired.Add(1) > times {
				return false
			}
			if !offerToken {
				token = ""
			}
			const expired = `{"kind":"Status","code":410,"reason":"Expired","message":"too old",` +
				`"metadata":{"continue":%q}}`
			http.Error(w, fmt.Sprintf(expired, token), http.StatusGone)
			return true
		})
	}
	for _, offerToken := range []bool{false, true} {
		expire(2, offerToken)
		got, err := All(t.Context(), admin, query)
		if err != nil || !slices.Equal(keys(got), keys(want)) {
			t.Errorf("got %v, %v", keys(got), err)
		}
	}
	expire(listRestarts+1, false)
	_, err = All(t.Context(), admin, query)
	wantFailure(t, err, "too old")
}

func testLegacyDiscovery(t *testing.T, p *proxy) {
	// failing makes the server an old one, on which example.com/v1 fails so many times.
	failing := func(code int, times int32, aggregated bool) {
		var failed atomic.Int32
		p.inject(func(w http.ResponseWriter, r *http.Request) bool {
			r.Header.Set("Accept", "application/json")
			if aggregated && strings.HasSuffix(r.URL.Path, "/apiservices/v1.example.com") {
				_, _ = w.Write([]byte(`{"spec":{"service":{"name":"dead"}}}`))
				return true
			}
			return r.URL.Path == "/apis/example.com/v1" && failed.Add(1) <= times && answer(w, code)
		})
	}
	modern := p.open(t, "").Facts()
	for _, code := range []int{
		http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable,
	} {
		failing(code, 2, false)
		facts := p.open(t, "").Facts()
		_, _, found := facts.Resource(podsV1.GroupResource())
		if !found || len(facts.Resources) != len(modern.Resources) || len(facts.Unavailable) > 0 {
			t.Errorf("after a passing %d: %d of %d versions, and %v unavailable",
				code, len(facts.Resources), len(modern.Resources), facts.Unavailable)
		}
		failing(code, 100, false)
		_, err := Open(patience{requestTimeout, 2}.in(t.Context()), p.spec(t, ""), nil)
		wantFailure(t, err, "/apis/example.com/v1")
	}
	failing(http.StatusServiceUnavailable, 100, true)
	if facts := p.open(t, "").Facts(); !slices.Equal(facts.Unavailable, []string{"example.com/v1"}) {
		t.Errorf("with a dead aggregated API, %v are unavailable", facts.Unavailable)
	}
}
