// Package gittest makes git repositories for tests.
package gittest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Dir is a folder in a test.
type Dir struct {
	t    *testing.T
	Path string
}

// NewDir returns an empty folder, whose path holds a space and no link.
func NewDir(t *testing.T) Dir {
	t.Helper()
	d := Dir{t: t}
	base, err := filepath.EvalSymlinks(t.TempDir())
	d.must(err)
	d.Path = filepath.Join(base, "a folder")
	d.must(os.Mkdir(d.Path, 0o755))
	return d
}

// NewRepo returns an empty repository on the branch main.
func NewRepo(t *testing.T) Dir {
	t.Helper()
	d := NewDir(t)
	d.Git("init", "--initial-branch=main")
	return d
}

// Join returns the path of a name that has forward slashes.
func (d Dir) Join(name string) string {
	return filepath.Join(d.Path, filepath.FromSlash(name))
}

// Git runs git, free of the user's settings, and returns its output.
func (d Dir) Git(args ...string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), "git",
		append([]string{"-C", d.Path, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	output, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Write writes files by name. Content of the form "-> target" makes a symbolic link.
func (d Dir) Write(files map[string]string) {
	d.t.Helper()
	for name, content := range files {
		d.must(os.MkdirAll(filepath.Dir(d.Join(name)), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			d.must(os.Symlink(target, d.Join(name)))
		} else {
			d.must(os.WriteFile(d.Join(name), []byte(content), 0o644))
		}
	}
}

// Commit writes files, commits everything, and returns the commit.
func (d Dir) Commit(files map[string]string) string {
	d.t.Helper()
	d.Write(files)
	d.Git("add", "--all")
	d.Git("commit", "--allow-empty", "--message=change")
	return d.Git("rev-parse", "HEAD")
}

// Read returns the files below root in the form that Write takes.
func Read(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	Dir{t: t}.must(fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(root, name)); err == nil {
			files[name] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(filepath.Join(root, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func (d Dir) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}
