package rehearsal

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chartcheck/chartcheck/internal/plan"
)

func TestABadSnapshotDoesNotWaitForItsServer(t *testing.T) {
	session := newSession(t)
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	hang := func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }
	silent := httptest.NewServer(http.HandlerFunc(hang))
	t.Cleanup(silent.Close)
	request := onBlank(templates().chart(t), 3)
	dir := files{"cut.json": `{"format": "chartcheck-snapshot", "version": 1, "cluster": {"minor": 30}, "res`}
	request.Cluster = plan.Cluster{
		Target: plan.Target{Snapshot: dir.write(t, t.TempDir()) + "/cut.json"}, ServerMirror: silent.URL,
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got := session.Run(ctx, request)[0].Error; ctx.Err() != nil || !strings.Contains(got, "truncated") {
		t.Errorf("got %q after the download's wait (%v), want the snapshot's fault without it", got, ctx.Err())
	}
}
