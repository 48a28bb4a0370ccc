package safety

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// processes gives the command line, by process id, of all that the user's runs have started.
func (u *user) processes() map[int]string {
	found := map[int]string{}
	dirs, err := filepath.Glob("/proc/[0-9]*")
	must(u.t, err)
	for _, dir := range dirs {
		environment, _ := os.ReadFile(dir + "/environ") // The process may be gone, or another user's.
		command, _ := os.ReadFile(dir + "/cmdline")
		if strings.Contains(string(environment), "TMPDIR="+u.tmp+"\x00") ||
			strings.HasPrefix(string(command), u.tmp+"/") {
			pid, err := strconv.Atoi(filepath.Base(dir))
			must(u.t, err)
			found[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return found
}

// kill ends the one of the user's processes whose command line has the text.
func (u *user) kill(text string) {
	await(u.t, "a process has "+text, func() bool {
		for pid, command := range u.processes() {
			if strings.Contains(command, text) {
				return syscall.Kill(pid, syscall.SIGKILL) == nil
			}
		}
		return false
	})
}

const serverFlag = "--etcd-servers"

func (u *user) awaitNoProcess() {
	u.t.Helper()
	await(u.t, "no process is left", func() bool { return len(u.processes()) == 0 })
}

func (u *user) wantNoFiles() {
	u.t.Helper()
	if left, err := os.ReadDir(u.tmp); err != nil || len(left) > 0 {
		u.t.Errorf("left in the temporary folder: %v, %v", left, err)
	}
}

func TestSignalsLeaveNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{
		"templates/a.yaml": "{{ range until 100 }}\n---\n" + configMap("c{{ . }}", "x") + "{{ end }}",
	})
	dryrun := []string{"dryrun", "chart", "--no-cluster"}
	began := time.Now()
	u.run(dryrun...).want(0)
	whole := time.Since(began)

	random := rand.New(rand.NewPCG(1, 2))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		for _, args := range [][]string{
			dryrun, dryrun, slices.Concat(dryrun, []string{"--watch"}),
			{"ci", "chart"}, {"sandbox", "--no-cluster", "--", "sleep", "1000"},
		} {
			moment := time.Duration(random.Float64() * float64(whole))
			t.Logf("%v: %s after %s", args, signal, moment)
			r := u.start(u.command(args...))
			time.Sleep(moment)
			must(t, r.command.Process.Signal(signal))
			r.wait()
			if r.status() == 1 ||
				r.status() == 0 && !slices.Contains(args, "--watch") && !strings.Contains(r.output(), "PASS") {
				t.Errorf("an interrupted run gave a verdict, %s:\n%s", r.command.ProcessState, r.output())
			}
			u.awaitNoProcess()
			if signal != syscall.SIGKILL {
				u.wantNoFiles()
			}
		}
	}
	// A folder that was killed before it was locked is spared for a while.
	left, err := filepath.Glob(u.tmp + "/*")
	must(t, err)
	for _, dir := range left {
		must(t, os.Chtimes(dir, time.Time{}, began.Add(-time.Minute)))
	}
	u.run(dryrun...).want(0)
	u.wantNoFiles()
}

func TestEightRunsAtOnce(t *testing.T) {
	u := newUser(t)
	u.chart("chart", files{
		"templates/a.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: s}\n" +
			"spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}\n",
	})
	var runs []*run
	for range 8 {
		runs = append(runs, u.start(u.command("dryrun", "chart", "--no-cluster")))
	}
	for _, r := range runs {
		r.wait().want(0, "PASS")
	}
	u.awaitNoProcess()
	u.wantNoFiles()
}

func TestAServerThatDiesGivesNoVerdict(t *testing.T) {
	t.Parallel()
	t.Run("while it boots", func(t *testing.T) {
		u := newUser(t)
		u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
		r := u.start(u.command("dryrun", "chart", "--no-cluster"))
		u.kill(serverFlag)
		r.wait().want(2, "kube-apiserver exited")
		u.wantNoFiles()
	})
	target := newCluster(t)
	// The sandbox asks the target for an object when Helm first touches it, which marks the moment.
	for name, object := range map[string]string{"while Helm renders": "looked-up", "while Helm deploys": "deployed"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.chart("chart", files{
				"templates/a.yaml": configMap("deployed", `"{{ len (lookup "v1" "Secret" "default" "looked-up") }}"`),
			})
			reached, killed := make(chan struct{}), make(chan struct{})
			announce := sync.OnceFunc(func() { close(reached) })
			u.env["KUBECONFIG"] = target.front(t, func(_ http.ResponseWriter, r *http.Request) bool {
				if strings.HasSuffix(r.URL.Path, "/"+object) ||
					object == "deployed" && strings.HasSuffix(r.URL.Path, "/configmaps") {
					announce()
					<-killed
				}
				return false
			}).kubeconfig
			r := u.start(u.command("dryrun", "chart"))
			select {
			case <-reached:
				u.kill(serverFlag)
			case <-time.After(patience):
				t.Error("the target was never asked for the object")
			}
			close(killed)
			r.wait().want(2, "kube-apiserver exited")
			u.wantNoFiles()
		})
	}
}
