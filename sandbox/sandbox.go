// Package sandbox runs a throwaway etcd and kube-apiserver that cannot dial out.
//
// etcd runs in this process, on a Unix socket in a private folder. kube-apiserver runs in a
// child process: a program that calls embedded.ServeIfLaunched first in its main function.
// No controller or kubelet runs, and no webhook is called: Options.Egress can answer in their place.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/support/scratch"
)

// Options describe a sandbox. The zero value is a blank cluster on the embedded server.
type Options struct {
	// Minor is the Kubernetes minor version to emulate; 0 means the embedded one.
	Minor int
	// Binary is a stock kube-apiserver, 1.22 or newer, to run instead. Minor is then ignored.
	Binary string
	// Program is the child process. It defaults to this program.
	Program string
	// Version is what the embedded server reports. It defaults to the version that it acts as.
	Version *version.Info
	// ServiceCIDRs are the Service address ranges, one for each IP family, the primary first.
	// They default to 10.96.0.0/12.
	ServiceCIDRs []string
	// NodePorts is the node port range. It defaults to 30000-32767.
	NodePorts string
	// PodSecurity is the level enforced in namespaces that have no label for it.
	PodSecurity string
	// Flags are more kube-apiserver flags, by name without the dashes. With any, the embedded server starts slower.
	Flags map[string]string
	// OpenAPI makes the embedded server publish all that a stock one does, above all its OpenAPI documents,
	// which slows its start. Without it there is only /openapi/v2, which is built when it is asked for.
	OpenAPI bool
	// EstablishCRDs makes the embedded server establish each CRD as it is created, whatever names others have.
	EstablishCRDs bool
	// Seed returns the objects to store before the server starts to serve. It is called while
	// the server boots, and may be called again if the boot has to be repeated.
	Seed func(context.Context) ([]Object, error)
	// Egress is given the reviews that the server puts to admission webhooks. With none, webhooks are
	// only stored. Only a client made from Config may then read or write their configurations.
	Egress Reviewer
	// Log receives the logs of etcd and kube-apiserver. They are dropped if it is nil.
	Log io.Writer
}

// Sandbox is a running control plane.
type Sandbox struct {
	minor    int
	version  version.Info
	dir      *scratch.Dir
	store    *store
	server   *server
	canaries *canaries
	services serviceRanges
	// egress and webhooks are nil without Options.Egress.
	egress   *egress
	webhooks *webhooks
	// baseline is etcd's content when Start returned.
	baseline *baseline

	life context.Context
	die  context.CancelCauseFunc
	stop sync.Once
}

var errStopped = errors.New("the sandbox was stopped")

// whileAlive returns a context that also ends, with the cause, when the sandbox does.
func (s *Sandbox) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	return ctx, func() {
		release()
		cancel(nil)
	}
}

// Config returns an administrator's client configuration, with no rate limit. No environment
// variable affects it.
func (s *Sandbox) Config() *rest.Config {
	config := rest.CopyConfig(s.server.config)
	config.Wrap(s.canaries.noticeWrites)
	if s.webhooks != nil {
		config.Wrap(s.webhooks.guard)
	}
	return config
}

// Version is the Kubernetes version that the server acts as.
func (s *Sandbox) Version() version.Info {
	return s.version
}

// Minor is the minor part of Version.
func (s *Sandbox) Minor() int {
	return s.minor
}

// Err is nil while the sandbox runs, and afterwards says why it ended.
func (s *Sandbox) Err() error {
	return context.Cause(s.life)
}

// Done is closed when the sandbox ends.
func (s *Sandbox) Done() <-chan struct{} {
	return s.life.Done()
}

// Stop ends the processes and removes the files. It may be called more than once.
func (s *Sandbox) Stop() (err error) {
	s.stop.Do(func() {
		s.die(errStopped)
		if s.server != nil {
			s.server.stop()
		}
		if s.egress != nil {
			s.egress.stop()
		}
		if s.store != nil {
			s.store.stop()
		}
		if s.dir != nil {
			if err = s.dir.Remove(); err != nil {
				err = fmt.Errorf("removing the sandbox's files: %w", err)
			}
		}
	})
	return err
}
