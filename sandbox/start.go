package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/chartcheck/chartcheck/internal/support/scratch"
)

// Start boots a sandbox. The context bounds the start alone; the caller must call Stop.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		s := &Sandbox{}
		s.life, s.die = context.WithCancelCause(context.Background())
		err := s.start(ctx, options)
		if err == nil {
			return s, nil
		}
		_ = s.Stop()
		// Another program may take the port between its choice and the server's listening.
		if attempt == attempts || !strings.Contains(err.Error(), "address already in use") {
			return nil, withAdvice(err)
		}
	}
}

// withAdvice names the limit that a failure comes from. It goes by the text, as that may be a log's.
func withAdvice(err error) error {
	for cause, advice := range map[syscall.Errno]string{
		syscall.ENOSPC: "set TMPDIR to a folder with free space",
		syscall.EMFILE: "raise the limit on open files (ulimit -n)",
		syscall.ENOMEM: "free some memory, or raise the limit on address space (ulimit -v)",
	} {
		if text := err.Error(); strings.Contains(text, cause.Error()) && !strings.Contains(text, advice) {
			return fmt.Errorf("%w; %s", err, advice)
		}
	}
	return err
}

func (s *Sandbox) start(ctx context.Context, options Options) (err error) {
	if s.version, s.minor, err = resolveVersion(ctx, options); err != nil {
		return err
	}
	// The server has another working folder.
	if filepath.Base(options.Binary) != options.Binary && options.Binary != "" {
		if options.Binary, err = filepath.Abs(options.Binary); err != nil {
			return err
		}
	}
	if s.services, err = parseServiceRanges(options); err != nil {
		return err
	}
	if s.dir, err = scratch.New(); err != nil {
		return err
	}
	if s.server, err = s.launch(options); err != nil {
		return err
	}
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	if err := s.boot(ctx, options); err != nil {
		if cause := context.Cause(ctx); cause != nil {
			return cause
		}
		return err
	}
	return nil
}

func (s *Sandbox) boot(ctx context.Context, options Options) (err error) {
	if s.store, err = startStore(ctx, s.dir, options.Log, s.die); err != nil {
		return err
	}
	if s.canaries, err = newCanaries(s); err != nil {
		return err
	}
	if options.Egress != nil {
		s.webhooks, s.canaries.webhooks = &webhooks{sandbox: s, review: options.Egress}, webhookCanaries()
		if s.egress, err = s.serveEgress(s.webhooks); err != nil {
			return err
		}
	}
	seed, err := s.fill(ctx, options)
	if err != nil {
		return err
	}
	if err := s.server.awaitReady(ctx, s.canaries); err != nil {
		return err
	}
	if err := s.canaries.verifyKeys(ctx, seed); err != nil {
		return err
	}
	s.baseline, err = s.store.baseline(ctx)
	return err
}

// fill stores all that the server is to find at its start, and returns the part that Options.Seed gave.
func (s *Sandbox) fill(ctx context.Context, options Options) (seed []Object, err error) {
	if options.Seed != nil {
		if seed, err = options.Seed(ctx); err != nil {
			return nil, err
		}
	}
	defaults, err := s.server.receiveDefaults(ctx)
	if err == nil {
		own := slices.Concat(defaults, systemObjects(s.services, s.minor), s.canaries.residents())
		err = s.store.put(ctx, append(own, seed...))
	}
	// An older server is a stock one, whose repair loop does this.
	if err == nil && s.minor >= ipAddressMinor {
		err = allocator{s.store, s.services, s.minor}.allocateAll(ctx, seed)
	}
	if err == nil && s.webhooks != nil {
		err = s.webhooks.rewireAll(ctx)
	}
	if err != nil {
		return nil, err
	}
	apis, err := s.server.receiveDefaults(ctx)
	if err != nil {
		return nil, err
	}
	return seed, s.store.put(ctx, apis)
}
