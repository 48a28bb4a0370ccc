package rehearsal

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/sandbox"
)

// targetLife is how long a session goes on using what it has read of a live cluster.
const targetLife = 30 * time.Second

// openTarget is a target with what has been read of it.
type openTarget struct {
	target.Target
	spec plan.Target
	at   time.Time
	// file is a snapshot's, as it was when it was read.
	file fs.FileInfo
	base *mirror.Base
}

func (t *openTarget) isCurrent(spec plan.Target) bool {
	if t == nil || !reflect.DeepEqual(t.spec, spec) {
		return false
	}
	if spec.Snapshot == "" {
		return spec.Blank || time.Since(t.at) < targetLife
	}
	now, err := os.Stat(spec.Snapshot)
	return err == nil && t.file != nil && now.ModTime().Equal(t.file.ModTime()) && now.Size() == t.file.Size()
}

func (s *Session) openTarget(ctx context.Context, spec plan.Target) (_ *openTarget, err error) {
	if !s.opened.isCurrent(spec) {
		s.env.Progress("reading the target")
		opened := &openTarget{spec: spec, at: time.Now()}
		opened.file, _ = os.Stat(spec.Snapshot)
		s.redactor.Add(spec.Connection.Token)
		if opened.Target, err = target.Open(ctx, spec, s.env.Login); err != nil {
			return nil, err
		}
		s.opened = opened
	}
	s.redactor.Add(s.opened.Facts().Credentials...)
	return s.opened, nil
}

// openWithSandbox opens the target, and for as long as starting lasts readies a sandbox for it. A target that
// cannot be read is the error, whatever has become of the sandbox.
func (s *Session) openWithSandbox(ctx, starting context.Context, cluster plan.Cluster) (*openTarget, error) {
	var facts *target.Facts
	if !s.opened.isCurrent(cluster.Target) {
		facts = target.Preview(cluster.Target)
	}
	open := sync.OnceValues(func() (*openTarget, error) { return s.openTarget(ctx, cluster.Target) })
	starting, giveUp := context.WithCancel(starting)
	defer giveUp()
	if facts != nil {
		go func() {
			if _, err := open(); err != nil {
				giveUp()
			}
		}()
	} else if opened, err := open(); err != nil {
		return nil, err
	} else {
		facts = opened.Facts()
	}
	_, startErr := s.pool.Lease(starting, s.need(cluster, facts, func(ctx context.Context) ([]sandbox.Object, error) {
		opened, err := open()
		if err != nil {
			return nil, err
		}
		return opened.seed(ctx)
	}))
	opened, err := open()
	return opened, cmp.Or(err, startErr)
}

// seed reads the base when it is first needed, which lets the sandbox boot meanwhile.
func (t *openTarget) seed(ctx context.Context) (_ []sandbox.Object, err error) {
	if t.base == nil {
		if t.base, err = mirror.ReadBase(ctx, t.Target); err != nil {
			return nil, err
		}
	}
	return t.base.Objects, nil
}

// sandboxFor describes the sandbox that stands in for a target.
func (s *Session) sandboxFor(cluster plan.Cluster, from *openTarget) pool.Need {
	return s.need(cluster, from.Facts(), from.seed)
}

func (s *Session) need(
	cluster plan.Cluster, facts *target.Facts, seed func(context.Context) ([]sandbox.Object, error),
) pool.Need {
	s.redactor.AddAddresses(cluster.ServerMirror)
	return pool.Need{Cluster: cluster, Facts: facts, Seed: seed, Log: s.debug(), Progress: s.env.Progress}
}

// openMirror returns a new mirror of the target.
func (s *Session) openMirror(ctx context.Context, need pool.Need, from *openTarget) (*mirror.Mirror, error) {
	lease, err := s.pool.Lease(ctx, need)
	if err != nil {
		return nil, err
	}
	return mirror.New(lease, mirror.Source{
		Target: from.Target, Base: cmp.Or(from.base, &mirror.Base{}),
		APIVersions: need.Cluster.APIVersions, Saw: s.redactor.AddObject,
	})
}
