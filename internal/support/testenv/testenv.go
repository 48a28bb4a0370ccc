// Package testenv gives tests the chartcheck program, sandboxes and kubeconfig files.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/chartcheck/chartcheck/sandbox"
)

// program builds in the folder and environment that the tests began with: they may change both,
// and a changed HOME would mean a cold build cache.
var program = func() func() (string, error) {
	if ready := os.Getenv("CHARTCHECK_TEST_PROGRAM"); ready != "" {
		path, err := filepath.Abs(ready)
		return func() (string, error) { return path, err }
	}
	dir, dirErr := os.Getwd()
	goTool, toolErr := exec.LookPath("go")
	environment := os.Environ()
	return sync.OnceValues(func() (string, error) {
		if err := errors.Join(dirErr, toolErr); err != nil {
			return "", err
		}
		return build(goTool, dir, environment)
	})
}()

// Program returns the path of chartcheck, built from this checkout, or the ready-made one that
// CHARTCHECK_TEST_PROGRAM names.
func Program(t testing.TB) string {
	t.Helper()
	path, err := program()
	if err != nil {
		t.Fatalf("building chartcheck: %v", err)
	}
	return path
}

// build uses one path, so that the go command links only when the source has changed.
func build(goTool, dir string, environment []string) (_ string, err error) {
	root, err := moduleRoot(dir)
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "test", "chartcheck")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	command := exec.Command(goTool, "build", "-buildvcs=false", "-o", path, "./cmd/chartcheck")
	command.Dir, command.Env = root, environment
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

func moduleRoot(start string) (string, error) {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no go.mod above %s; set CHARTCHECK_TEST_PROGRAM", start)
		}
	}
}

// Sandbox starts a sandbox that stops when the test ends.
func Sandbox(t testing.TB, options sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	options.Program = Program(t)
	s, err := sandbox.Start(t.Context(), options)
	if err != nil {
		t.Fatalf("starting a sandbox: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Kubeconfig writes the connection to a file, as the context "test", and returns its path.
func Kubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	const name = "test"
	file := clientcmdapi.NewConfig()
	file.CurrentContext = name
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	file.Clusters[name] = &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
	}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{
		Token: config.BearerToken, Exec: config.ExecProvider,
		ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
		Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*file, path); err != nil {
		t.Fatal(err)
	}
	return path
}
