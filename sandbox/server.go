package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

const (
	programName = "chartcheck-apiserver"
	bootTimeout = 2 * time.Minute
)

// server is the kube-apiserver process.
type server struct {
	config   *rest.Config
	listener net.Listener
	// conn is what keeps the child alive. It is set once connected is closed.
	conn      net.Conn
	said      *json.Decoder
	connected chan struct{}
	exited    chan struct{}
	log       *logTail
}

func (s *Sandbox) launch(options Options) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, fmt.Errorf("finding a free port on loopback: %w", err)
	}
	config, err := s.writeServerFiles(options, port)
	if err != nil {
		return nil, fmt.Errorf("writing the server's files: %w", err)
	}
	program, err := linkProgram(options.Program, s.dir.Join(programName))
	if err != nil {
		return nil, fmt.Errorf("finding the server program: %w", err)
	}
	listener, err := net.Listen("unix", s.dir.Join(child.Socket))
	if err != nil {
		return nil, fmt.Errorf("listening in the temporary folder: %w", err)
	}
	srv := &server{
		config: config, listener: listener, log: &logTail{copyTo: options.Log},
		connected: make(chan struct{}), exited: make(chan struct{}),
	}
	process := exec.Command(program, s.serverArguments(options, port)...)
	process.Stdout, process.Stderr = srv.log, srv.log
	// The child must outlast a signal to this process's group, in order to clean up after it.
	leaveProcessGroup(process)
	if err := process.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox's kube-apiserver: %w", err), listener.Close())
	}
	go func() {
		defer close(srv.connected)
		srv.conn, _ = listener.Accept()
		srv.said = json.NewDecoder(srv.conn)
	}()
	go func() {
		defer close(srv.exited)
		_ = process.Wait() // Its log has the cause.
		s.die(srv.exitError())
	}()
	return srv, nil
}

func (srv *server) exitError() error {
	if said := srv.log.lastWords(); said != "" {
		return fmt.Errorf("the sandbox's kube-apiserver exited (--debug shows its log): %s", said)
	}
	return errors.New("the sandbox's kube-apiserver exited without a word; it may have been killed")
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	// Linux lets a program listen on a loopback interface that is down.
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", errors.Join(fmt.Errorf("the interface may be down: %w", err), listener.Close())
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, conn.Close(), listener.Close())
}

// linkProgram gives the child a name of its own, for process lists.
func linkProgram(program, link string) (_ string, err error) {
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return "", err
		}
	}
	if runtime.GOOS == "windows" {
		return program, nil
	}
	return link, os.Symlink(program, link)
}

func (srv *server) receiveDefaults(ctx context.Context) ([]Object, error) {
	select {
	case <-srv.connected:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if srv.conn == nil {
		return nil, errors.New("the sandbox's kube-apiserver did not connect")
	}
	var defaults []child.Default[*unstructured.Unstructured]
	if err := srv.said.Decode(&defaults); err != nil {
		// The child has gone, and its log has the cause.
		_ = srv.conn.Close()
		<-srv.exited
		return nil, srv.exitError()
	}
	objects := make([]Object, len(defaults))
	for i, d := range defaults {
		objects[i] = Object{Resource: d.Resource, Unstructured: d.Object}
	}
	return objects, nil
}

// awaitReady tells the child that etcd is seeded, and waits until it serves.
func (srv *server) awaitReady(ctx context.Context, c *canaries) error {
	// If the child has gone, its exit ends ctx with the cause.
	_, _ = srv.conn.Write([]byte{child.Seeded})
	isReady := func(ctx context.Context) (bool, error) {
		return c.client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil && c.allocates(ctx), nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, bootTimeout, true, isReady); err != nil {
		return fmt.Errorf("the sandbox's kube-apiserver was not ready in %s (--debug shows its log): %w",
			bootTimeout, err)
	}
	return nil
}

func (srv *server) stop() {
	_ = srv.listener.Close()
	<-srv.connected
	if srv.conn != nil {
		_, _ = srv.conn.Write([]byte{child.Stop})
		_ = srv.conn.Close()
	}
	<-srv.exited
}
