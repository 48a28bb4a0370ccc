// Package released_test holds what each release offered. The interface may grow, but nothing in it may go.
//
// Each folder of testdata is one release, and never changes:
//
//	api.txt, json-keys.txt  written at the release's commit by: go test ./e2e/released -record NAME
//	flags.txt, rules.txt    the command line, and the names of the rules
//	files, runs.yaml        files that the release wrote or read, and the verdicts that it gave on them
package released_test

import (
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
)

var record = flag.String("record", "", "first write api.txt and json-keys.txt to the testdata folder of this `name`")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	releases, err := os.ReadDir("testdata")
	if len(releases) == 0 {
		t.Fatalf("testdata has no release: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { test(t, filepath.Join("testdata", release.Name())) })
	}
}

// listed returns the lines of a release's file, but for comments.
func listed(t *testing.T, release, file string) []string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(release, file))
	must(t, err)
	var lines []string
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("%s lists nothing", file)
	}
	return lines
}

func wantListed(t *testing.T, file string, present []string) {
	t.Helper()
	eachRelease(t, func(t *testing.T, release string) {
		for _, line := range listed(t, release, file) {
			if !slices.Contains(present, line) {
				t.Errorf("gone or changed: %s", line)
			}
		}
	})
}

func recordIfAsked(t *testing.T, file string, lines []string) {
	t.Helper()
	if *record == "" {
		return
	}
	release := filepath.Join("testdata", *record)
	must(t, os.MkdirAll(release, 0o755))
	content := strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n") + "\n"
	must(t, os.WriteFile(filepath.Join(release, file), []byte(content), 0o644))
}

// outsideSetting matches the variables by which a developer's machine or a CI system changes a report.
var outsideSetting = regexp.MustCompile(`^(HELM_|KUBE|GITHUB_|CHARTCHECK_)`)

// chartcheck runs the program in dir with no cluster, no Helm and nothing to download.
func chartcheck(t *testing.T, dir string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	missing := filepath.Join(t.TempDir(), "missing")
	var out, errOut strings.Builder
	command := exec.CommandContext(t.Context(), testenv.Program(t), args...)
	command.Dir, command.Stdout, command.Stderr = dir, &out, &errOut
	command.Env = append(slices.DeleteFunc(os.Environ(), outsideSetting.MatchString),
		"KUBECONFIG="+missing, "HELM_BIN="+missing, "CHARTCHECK_SERVER_MIRROR="+mirror.URL)
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		must(t, err)
	}
	return out.String(), errOut.String(), command.ProcessState.ExitCode()
}
