package charttesting

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhichVersionsAnnounceABreak(t *testing.T) {
	for change, want := range map[string]bool{
		"1.4.0 1.4.0": false, "1.4.0 1.5.0": false, "1.4.0 2.0.0": true, "v1.4 1.4.1+build": false,
		"0.4.0 0.4.1": false, "0.4.0 0.5.0": true, "0.0.1 0.0.2": false, "0.9.0 1.0.0": true,
		"1.4.0 1.3.0": true, "1.4.0 1.5.0-rc.1": true, "1.5.0-rc.1 1.5.0": false, "one 2.0.0": false,
	} {
		if from, to, _ := strings.Cut(change, " "); AnnouncesBreak(from, to) != want {
			t.Errorf("from %s to %s: got %t", from, to, !want)
		}
	}
}

func TestTheNearestFileIsReadAsPeopleSaveIt(t *testing.T) {
	t.Chdir(t.TempDir())
	env := map[string]string{"HOME": "home"}
	// Each is nearer than the one before it.
	for _, file := range []struct{ path, content string }{
		{"home/.ct/ct.yaml", "chart-dirs: [a, b]\ntarget-branch: 1.10\nvalidate-yaml: false\n"},
		{".ct/ct.yml", "\ufeff---\r\nchart-dirs: a,b\r\ntarget-branch: '1.10'\r\nexcluded-charts:\r\n"},
		{"ct.json", `{"chart-dirs": ["a", "b"], "target-branch": "1.10"}`},
	} {
		if err := os.MkdirAll(filepath.Dir(file.path), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file.path, []byte(file.content), 0o644); err != nil {
			t.Fatal(err)
		}
		got, err := Discover(func(name string) string { return env[name] })
		if err != nil || got.Path != filepath.FromSlash(file.path) || got.Target() != "origin/1.10" ||
			!slices.Equal(got.ChartDirs, words{"a", "b"}) {
			t.Errorf("%s gives %+v, %v", file.path, got, err)
		}
	}
	env["CT_CONFIG_DIR"] = "elsewhere"
	if got, err := Discover(func(name string) string { return env[name] }); got.Path != "" || err != nil {
		t.Errorf("got %+v, %v from a folder without a file", got, err)
	}
}
