package gitrepo

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chartcheck/chartcheck/internal/support/gitrepo/gittest"
)

func TestExport(t *testing.T) {
	dir := gittest.NewRepo(t)
	commit := dir.Commit(files{
		".gitattributes":  "ignored export-ignore\nsubst export-subst\n",
		"c[1]/ignored":    "kept",
		"c[1]/subst":      "$Format:%H$",
		"c[1]/sub/ä b\nc": "\x00\n\n",
		"c[1]/file link":  "-> ./dir link/a",
		"c[1]/dir link":   "-> ../shared/",
		"c1/other":        "",
		"shared/a":        "then",
	})
	dir.Commit(files{"shared/a": "now", "c[1]/added": ""})

	dest := t.TempDir()
	err := (&Repo{Root: dir.Path}).Export(t.Context(), commit, dest, "c[1]/")
	want := files{
		"c[1]/ignored": "kept", "c[1]/subst": "$Format:%H$", "c[1]/sub/ä b\nc": "\x00\n\n",
		"c[1]/file link": "then", "c[1]/dir link/a": "then",
	}
	if diff := cmp.Diff(want, gittest.Read(t, dest)); diff != "" {
		t.Errorf("%v; -want +got:\n%s", err, diff)
	}
}

func TestExportRefusals(t *testing.T) {
	dir := gittest.NewRepo(t)
	commit := dir.Commit(files{
		"out/link": "-> ../../x", "loop/link": "-> .", "broken/link": "-> gone", "plain/file": "",
		"absolute": "-> /x", "self": "-> self",
	})
	repo := &Repo{Root: dir.Path}
	for path, want := range map[string]string{
		"out": "out of the repository", "loop": "a folder that holds it", "broken": "broken link",
		"../x": "outside the repository", "absolute": "out of the repository", "self": "broken link",
	} {
		err := repo.Export(t.Context(), commit, t.TempDir(), path)
		if expectError(t, err, want); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s did exist: %v", path, err)
		}
	}
	for _, path := range []string{"absent", "plain/absent", "plain/file/below"} {
		if err := repo.Export(t.Context(), commit, t.TempDir(), path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", path, err)
		}
	}

	dest, outside := gittest.NewDir(t), t.TempDir()
	dest.Write(files{"plain": "-> " + outside})
	if err := repo.Export(t.Context(), commit, dest.Path, "plain"); err == nil || len(gittest.Read(t, outside)) > 0 {
		t.Errorf("wrote through a link in the destination: %v", err)
	}
}
