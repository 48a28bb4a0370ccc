package safety

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func newUserWithChart(t *testing.T) *user {
	u := newUser(t)
	u.chart("chart", files{
		"templates/a.yaml": "{{ range until 20 }}\n---\n" +
			configMap("c{{ . }}", "{{ randAlpha 20000 }}") + "{{ end }}",
	})
	return u
}

// unshare moves the test's thread, which ends with the test, and what it starts to a new namespace.
func unshare(t *testing.T, flags int) {
	runtime.LockOSThread()
	if err := unix.Unshare(flags); err != nil {
		t.Skipf("needs the right to make namespaces: %v", err)
	}
}

func mountTmpfs(t *testing.T, dir string, flags uintptr, options string) {
	unshare(t, unix.CLONE_NEWNS)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		t.Skipf("needs the right to mount: %v", err)
	}
	must(t, unix.Mount("tmpfs", dir, "tmpfs", flags, options))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestATemporaryFolderThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	t.Run("read-only", func(t *testing.T) {
		u := newUserWithChart(t)
		mountTmpfs(t, u.tmp, unix.MS_RDONLY, "")
		u.run("dryrun", "chart", "--no-cluster").want(2, "read-only file system", "TMPDIR")
	})
	t.Run("noexec", func(t *testing.T) {
		u := newUserWithChart(t)
		mountTmpfs(t, u.tmp, unix.MS_NOEXEC, "")
		u.run("dryrun", "chart", "--no-cluster").want(0)
	})
	// The sizes run out at different steps, from the first file to Helm's writes.
	for _, size := range []string{"4k", "1m", "5m", "8600k", "9500k"} {
		t.Run("room for "+size, func(t *testing.T) {
			u := newUserWithChart(t)
			mountTmpfs(t, u.tmp, 0, "size="+size)
			if r := u.run("dryrun", "chart", "--no-cluster"); r.status() != 0 || size == "4k" {
				r.want(2, "no space left")
			}
			u.awaitNoProcess()
		})
	}
}

func TestAHomeThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	mirror := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(mirror.Close)
	download := []string{"dryrun", "chart", "--no-cluster", "--exact", "--server-mirror", mirror.URL}
	t.Run("read-only", func(t *testing.T) {
		u := newUserWithChart(t)
		mountTmpfs(t, u.home, unix.MS_RDONLY, "")
		u.run("dryrun", "chart").want(0, "blank cluster")
		u.run(download...).want(2, "read-only file system")
		mountTmpfs(t, u.tmp, unix.MS_RDONLY, "")
		u.run("dryrun", "chart").want(2, "read-only file system", "TMPDIR")
	})
	t.Run("not set", func(t *testing.T) {
		u := newUserWithChart(t)
		delete(u.env, "HOME")
		u.run("dryrun", "chart", "--no-cluster", "--helm-version", "3,4").want(0)
		u.run(download...).want(2, "HOME")
		if written, err := os.ReadDir(u.work); err != nil || len(written) != 1 {
			t.Errorf("the working folder holds %v, %v", written, err)
		}
	})
}

func TestNoNetworkButLoopback(t *testing.T) {
	t.Parallel()
	u := newUserWithChart(t)
	unshare(t, unix.CLONE_NEWNET)
	u.run("dryrun", "chart", "--no-cluster").want(2, "loopback")

	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	loopback, err := unix.NewIfreq("lo")
	must(t, err)
	loopback.SetUint16(unix.IFF_UP)
	must(t, errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Close(socket)))
	u.run("dryrun", "chart", "--no-cluster").want(0)
}

func asNobody(t *testing.T, command *exec.Cmd) *exec.Cmd {
	const nobody = 65534
	if os.Getuid() != 0 {
		t.Skip("needs root, to act as another user")
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return command
}

func TestAnotherUser(t *testing.T) {
	t.Parallel()
	u := newUserWithChart(t)
	must(t, errors.Join(os.Chmod(filepath.Dir(u.tmp), 0o755), os.Chmod(u.tmp, 0o777|fs.ModeSticky)))
	if err := asNobody(t, u.command("version")).Run(); err != nil {
		t.Skipf("another user cannot run the program where it is: %v", err)
	}
	held := u.start(u.command("sandbox", "--no-cluster", "--",
		"sh", "-c", `echo "$KUBECONFIG" >next && mv next ready && exec sleep 1000`))
	await(t, "the sandbox is up", func() bool { _, err := os.Stat(u.path("ready")); return err == nil })

	u.start(asNobody(t, u.command("dryrun", "chart", "--no-cluster"))).wait().want(0)

	private, err := filepath.Glob(u.tmp + "/chartcheck-*")
	must(t, err)
	if len(private) == 0 {
		t.Error("the sandbox's folder is gone")
	}
	for _, path := range append(private, strings.TrimSpace(u.read("ready"))) {
		if asNobody(t, exec.Command("test", "-r", path, "-o", "-x", path)).Run() == nil {
			t.Errorf("another user can get at %s", path)
		}
	}
	must(t, held.command.Process.Signal(syscall.SIGKILL))
	held.wait()
	u.awaitNoProcess()
}
