package rehearsal

import (
	"context"
	"io/fs"
	"os"
	"reflect"
	"time"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/plan"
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
		if opened.Target, err = target.Open(ctx, spec); err != nil {
			return nil, err
		}
		s.opened = opened
	}
	s.redactor.Add(s.opened.Facts().Credentials...)
	return s.opened, nil
}

func (t *openTarget) readBase(ctx context.Context) (_ *mirror.Base, err error) {
	if t.base == nil {
		base, err := mirror.ReadBase(ctx, t.Target)
		if err != nil {
			return nil, err
		}
		t.base = base
	}
	return t.base, nil
}
