package serverstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

const (
	platform = runtime.GOOS + "-" + runtime.GOARCH
	anyPatch = -1
)

// release is a stable Kubernetes 1.x version.
type release struct{ minor, patch int }

// parseRelease accepts "1.<minor>.<patch>", and so no prerelease.
func parseRelease(version string, minor int) (release, bool) {
	digits, sameMinor := strings.CutPrefix(version, fmt.Sprintf("1.%d.", minor))
	patch, err := strconv.Atoi(digits)
	r := release{minor, patch}
	return r, sameMinor && err == nil && patch >= 0 && r.String() == version
}

func (r release) String() string {
	if r.patch == anyPatch {
		return fmt.Sprintf("1.%d.x", r.minor)
	}
	return fmt.Sprintf("1.%d.%d", r.minor, r.patch)
}

func (r release) archive() string {
	return "envtest-v" + r.String() + "-" + platform + ".tar.gz"
}

// sharedDir is where setup-envtest keeps its store by default.
func sharedDir() (string, error) {
	switch runtime.GOOS {
	case "windows":
		localAppData, err := os.UserCacheDir()
		return filepath.Join(localAppData, "kubebuilder-envtest"), err
	case "darwin":
		applicationSupport, err := os.UserConfigDir()
		return filepath.Join(applicationSupport, "io.kubebuilder.envtest"), err
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, "kubebuilder-envtest"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "kubebuilder-envtest"), err
}

func serverName() string {
	if runtime.GOOS == "windows" {
		return "kube-apiserver.exe"
	}
	return "kube-apiserver"
}

func (s Store) releasesDir() string {
	return filepath.Join(s.Dir, "k8s")
}

func (s Store) folder(r release) string {
	return filepath.Join(s.releasesDir(), r.String()+"-"+platform)
}

// installed writes nothing, so a read-only store serves. One that cannot be read counts as empty:
// the attempt to fill it then reports why.
func (s Store) installed(minor int) (path string, found bool) {
	entries, _ := os.ReadDir(s.releasesDir())
	newest := anyPatch
	for _, entry := range entries {
		version, ours := strings.CutSuffix(entry.Name(), "-"+platform)
		if r, ok := parseRelease(version, minor); ours && ok && r.patch > newest && holdsServer(s.folder(r)) {
			newest, path = r.patch, filepath.Join(s.folder(r), serverName())
		}
	}
	return path, path != ""
}

func holdsServer(folder string) bool {
	info, err := os.Stat(filepath.Join(folder, serverName()))
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// publish makes a release appear whole or not at all.
func publish(unpacked, folder string) error {
	// setup-envtest takes no lock: it may have finished this release meanwhile, or left it incomplete and read-only.
	if holdsServer(folder) {
		return nil
	}
	if err := os.Chmod(folder, 0o755); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return os.Rename(unpacked, folder)
}
