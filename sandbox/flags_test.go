package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/sandbox"
)

// The quick configuration has no audit.
func TestAFlagThatNoSandboxGivesIsHeeded(t *testing.T) {
	rules, log := filepath.Join(t.TempDir(), "policy.yaml"), filepath.Join(t.TempDir(), "audit.log")
	must(t, os.WriteFile(rules, []byte(`apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, verbs: [create], resources: [{resources: [configmaps]}]}]`), 0o600))
	c := start(t, sandbox.Options{Flags: map[string]string{"audit-policy-file": rules, "audit-log-path": log}})
	_, err := c.create(t, object(t, configMap))
	must(t, err)
	logged, err := os.ReadFile(log)
	if must(t, err); !strings.Contains(string(logged), "/configmaps") {
		t.Errorf("the audit log lacks the write:\n%s", logged)
	}
}
