package safety

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
)

// patience only keeps a hang from lasting until the test run's own timeout.
const patience = 2 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// files are contents by path.
type files map[string]string

// user has folders and an environment of their own, and nothing of the tests' environment but PATH.
type user struct {
	t               *testing.T
	work, home, tmp string
	env             map[string]string
}

func newUser(t *testing.T) *user {
	// The path of t.TempDir is too long for sockets, and chartcheck would use /tmp instead.
	root, err := os.MkdirTemp("", "safety")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	u := &user{
		t: t, work: filepath.Join(root, "work"), home: filepath.Join(root, "home"), tmp: filepath.Join(root, "tmp"),
	}
	must(t, errors.Join(os.Mkdir(u.work, 0o755), os.Mkdir(u.home, 0o755), os.Mkdir(u.tmp, 0o755)))
	u.env = map[string]string{
		"PATH": os.Getenv("PATH"), "SystemRoot": os.Getenv("SystemRoot"),
		"HOME": u.home, "USERPROFILE": u.home, "TMPDIR": u.tmp, "TMP": u.tmp,
	}
	return u
}

func (u *user) path(name string) string {
	return filepath.Join(u.work, filepath.FromSlash(name))
}

func (u *user) write(name, content string) {
	u.t.Helper()
	must(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	must(u.t, os.WriteFile(u.path(name), []byte(content), 0o644))
}

func (u *user) read(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(u.path(name))
	must(u.t, err)
	return string(content)
}

// chart writes the chart "demo" into the folder.
func (u *user) chart(dir string, content files) {
	all := files{"Chart.yaml": chartYAML("demo")}
	maps.Copy(all, content)
	for name, text := range all {
		u.write(dir+"/"+name, text)
	}
}

func chartYAML(name string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n"
}

func configMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  key: " + value + "\n"
}

func (u *user) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(u.t.Context(), testenv.Program(u.t), args...)
	command.Dir, command.WaitDelay = u.work, patience
	for name, value := range u.env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// run is a started chartcheck. Its fields may be read after wait.
type run struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr bytes.Buffer
}

func (u *user) start(command *exec.Cmd) *run {
	u.t.Helper()
	r := &run{t: u.t, command: command}
	command.Stdout, command.Stderr = &r.stdout, &r.stderr
	must(u.t, command.Start())
	return r
}

func (u *user) run(args ...string) *run {
	u.t.Helper()
	return u.start(u.command(args...)).wait()
}

func (r *run) wait() *run {
	r.t.Helper()
	killer := time.AfterFunc(patience, func() { _ = r.command.Process.Kill() })
	defer killer.Stop()
	if err := r.command.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		r.t.Fatal(err)
	}
	return r
}

func (r *run) status() int    { return r.command.ProcessState.ExitCode() }
func (r *run) output() string { return r.stdout.String() + r.stderr.String() }

// want checks the exit status, and that each text was printed and no stack trace.
func (r *run) want(status int, texts ...string) *run {
	r.t.Helper()
	good := r.status() == status && !strings.Contains(r.output(), "\ngoroutine ")
	for _, text := range texts {
		good = good && strings.Contains(r.output(), text)
	}
	if !good {
		r.t.Errorf("%v: want status %d and %q, got %s:\n%.2500s",
			r.command.Args[1:], status, texts, r.command.ProcessState, r.output())
	}
	return r
}

// onlyResult parses a JSON report.
func onlyResult(t *testing.T, text []byte) finding.Result {
	t.Helper()
	var report struct{ Results []finding.Result }
	if err := json.Unmarshal(text, &report); err != nil || len(report.Results) != 1 {
		t.Fatalf("not a report with one result (%v):\n%s", err, text)
	}
	return report.Results[0]
}
