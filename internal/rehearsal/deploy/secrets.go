package deploy

import (
	"bytes"
	"context"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// learnUnsentSecrets covers the Secrets that Helm never built.
func learnUnsentSecrets(ctx context.Context, redactor *redact.Redactor, run *render.Run) {
	for _, object := range run.Dropped {
		redactor.AddSecret(object.Stated)
	}
	for _, hook := range run.Hooks {
		redactor.AddManifest(hook.Text)
	}
	if run.Err == nil {
		return
	}
	fieldpath.Walk(run.Values(), func(at fieldpath.Path, value any) bool {
		if text, isText := value.(string); isText && strings.HasSuffix(strings.ToLower(at[len(at)-1].Key), "password") {
			redactor.Add(text)
		}
		return true
	})
	// Helm stopped early, and its error may quote a value that another template puts in a Secret.
	// If the Secrets' own templates fail too, nothing says which values are secret.
	rendered, _ := run.Render(ctx, func(name string, source []byte) []byte {
		if strings.Contains(name, "/_") || bytes.Contains(source, []byte("kind: Secret")) {
			return source
		}
		return nil
	})
	for _, text := range rendered {
		redactor.AddManifest(text)
	}
}
