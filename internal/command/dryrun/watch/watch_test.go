package watch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachKindOfSaveCancelsTheCheckAndStartsAnother(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "chart/templates/a.yaml", "")
	write(t, "elsewhere/sub/values.yaml", "")
	write(t, "env/real.yaml", "")
	must(t, os.Symlink("../elsewhere/sub", "chart/linked"))
	must(t, os.Symlink("env/real.yaml", "values.yaml"))

	// Each check looks for the text that the latest save wrote, and runs until it is cancelled.
	files := []string{
		"chart/templates/a.yaml", "chart/new/deep/b.yaml", "chart/linked/values.yaml",
		"values.yaml", "later/crds/c.yaml",
	}
	seen := make(chan string, 1000)
	loop := Loop{
		Inputs: func() []string { return []string{"chart", "values.yaml", "later/crds"} },
		Check: func(ctx context.Context) error {
			for _, file := range files {
				text, _ := os.ReadFile(file)
				seen <- string(text)
			}
			seen <- "checked"
			<-ctx.Done()
			return nil
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- loop.Run(ctx) }()
	await := func(text string) {
		t.Helper()
		for deadline := time.After(time.Minute); ; {
			select {
			case got := <-seen:
				if got == text {
					return
				}
			case <-deadline:
				t.Fatalf("no check saw %q", text)
			}
		}
	}
	await("checked")

	for _, save := range []struct {
		name, file string
		renamed    bool
	}{
		{"in place", "chart/templates/a.yaml", false},
		{"by renaming", "chart/templates/a.yaml", true},
		{"by renaming again", "chart/templates/a.yaml", true},
		{"in a new folder", "chart/new/deep/b.yaml", false},
		{"in that folder again", "chart/new/deep/b.yaml", false},
		{"behind a linked folder", "elsewhere/sub/values.yaml", false},
		{"behind a linked file", "env/real.yaml", true},
		{"in an input that was missing", "later/crds/c.yaml", false},
	} {
		if save.renamed {
			write(t, save.file+"~", save.name)
			must(t, os.Rename(save.file+"~", save.file))
		} else {
			write(t, save.file, save.name)
		}
		await(save.name)
		await("checked")
	}
	must(t, os.RemoveAll("chart"))
	write(t, "chart/templates/a.yaml", "in a replaced chart")
	await("in a replaced chart")
	write(t, "chart/templates/a.yaml", "in that chart again")
	await("in that chart again")
	must(t, os.Rename("later", "earlier"))
	write(t, "fresh/crds/c.yaml", "in a replaced parent")
	must(t, os.Rename("fresh", "later"))
	await("in a replaced parent")
	write(t, "later/crds/c.yaml", "in that parent again")
	await("in that parent again")

	cancel()
	must(t, <-ended)
}

func TestScopeLeavesOutNoiseAndOutputs(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "chart/.git/index", "")
	write(t, "chart/fixes/patch.yaml", "")
	write(t, "chart/templates/a.yaml", "")
	must(t, os.Symlink("..", "chart/templates/loop"))
	s := newScope([]string{"chart/report.json", "chart/fixes", ""}, func(string) error { return nil })
	must(t, errors.Join(s.add("chart"), s.add("values.yaml")))

	for path, want := range map[string]bool{
		"chart/templates/new.yaml": true, "chart/.helmignore": true, "values.yaml": true,
		"chart/templates/.a.yaml.swp": false, "chart/templates/a.yaml~": false,
		"chart/templates/.#a.yaml": false, "chart/4913": false,
		"chart/.git/index": false, "chart/report.json": false, "chart/fixes/patch.yaml": false, "unrelated.yaml": false,
	} {
		if got := s.holds(resolveFolder(path)); got != want {
			t.Errorf("%s counts: %t", path, got)
		}
	}
}

func TestAFailedCheckEndsTheLoop(t *testing.T) {
	failure := errors.New("the report cannot be written")
	loop := Loop{Inputs: func() []string { return nil }, Check: func(context.Context) error { return failure }}
	if err := loop.Run(t.Context()); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
