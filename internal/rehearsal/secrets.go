package rehearsal

import (
	"bytes"
	"context"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// learnUnsentSecrets covers the Secrets that Helm never built.
func (r *rehearsal) learnUnsentSecrets(ctx context.Context, run *render.Run) {
	for _, step := range run.Steps {
		if step.Verb == render.VerbBuild {
			r.redactor.AddSecret(step.Stated)
		}
	}
	for _, object := range run.Dropped {
		r.redactor.AddSecret(object.Stated)
	}
	for _, hook := range run.Hooks {
		r.learnSecretsIn(hook.Text)
	}
	if run.Err == nil || run.Render == nil {
		return
	}
	fieldpath.Walk(run.Values(), func(at fieldpath.Path, value any) bool {
		if text, isText := value.(string); isText && strings.HasSuffix(strings.ToLower(at[len(at)-1].Key), "password") {
			r.redactor.Add(text)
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
		r.learnSecretsIn(text)
	}
}

func (r *rehearsal) learnSecretsIn(manifest string) {
	r.redactor.AddManifest(manifest)
}
