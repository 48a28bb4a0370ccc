package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chartcheck/chartcheck/internal/support/abandon"
	"github.com/chartcheck/chartcheck/internal/support/scratch"
)

const etcdSocket = "etcd.sock"

func init() {
	// etcd reserves two log files of this size, and the default is 64 MB.
	wal.SegmentSizeBytes = 4 << 20
}

// store is etcd, tuned to start fast and keep nothing safe.
type store struct {
	etcd   *embed.Etcd
	client *clientv3.Client
	// healthy ends when etcd fails. It then keeps its locks, and a call of it heeds no context.
	healthy context.Context
	// started is the creation time of seeded objects that state none.
	started metav1.Time
}

func startStore(ctx context.Context, dir *scratch.Dir, log io.Writer, die context.CancelCauseFunc) (*store, error) {
	config := embed.NewConfig()
	config.Dir = dir.Join("etcd")
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: dir.Join(etcdSocket)}}
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	// The election ends while kube-apiserver is still starting; faster ticks only cost idle CPU.
	config.TickMs, config.ElectionMs = 20, 100
	config.SnapshotCount, config.SnapshotCatchUpEntries = 500, 10
	config.MaxSnapFiles, config.MaxWalFiles = 1, 1
	healthy, fail := context.WithCancelCause(context.Background())
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(etcdLogger(log, func(cause error) {
		fail(cause)
		die(cause)
	}))

	type outcome struct {
		etcd *embed.Etcd
		err  error
	}
	started := make(chan outcome, 1)
	go func() {
		etcd, err := embed.StartEtcd(config)
		if err == nil {
			<-etcd.Server.ReadyNotify()
		}
		started <- outcome{etcd, err}
	}()
	select {
	case result := <-started:
		if result.err != nil {
			return nil, fmt.Errorf("starting etcd in %s: %w", dir.Path, result.err)
		}
		return &store{
			etcd: result.etcd, client: v3client.New(result.etcd.Server), healthy: healthy, started: metav1.Now(),
		}, nil
	case <-ctx.Done():
		go func() {
			if late := <-started; late.err == nil {
				late.etcd.Close()
			}
		}()
		return nil, context.Cause(ctx)
	}
}

func etcdLogger(log io.Writer, die context.CancelCauseFunc) *zap.Logger {
	level := zapcore.InfoLevel
	if log == nil {
		log, level = io.Discard, zapcore.PanicLevel
	}
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.AddSync(log), level)
	return zap.New(core, zap.WithFatalHook(fatalHook(die)), zap.WithPanicHook(fatalHook(die)))
}

// fatalHook ends the sandbox where etcd would end the whole process, as it does on a full disk.
type fatalHook context.CancelCauseFunc

func (die fatalHook) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	cause := entry.Message
	for _, field := range fields {
		if err, isError := field.Interface.(error); isError {
			cause += ": " + err.Error()
		}
	}
	die(withAdvice(fmt.Errorf("the sandbox's etcd failed: %s", cause)))
	select {} // etcd's code must not go on past a fatal fault
}

func (s *store) do(ctx context.Context, operation clientv3.Op) (clientv3.OpResponse, error) {
	return abandon.OnEnd(s.healthy, func() (clientv3.OpResponse, error) { return s.client.Do(ctx, operation) })
}

func (s *store) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	response, err := s.do(ctx, clientv3.OpGet(key, options...))
	return response.Get(), err
}

// compact fails only if the server has compacted that far itself.
func (s *store) compact(ctx context.Context, revision int64) {
	_, _ = abandon.OnEnd(s.healthy, func() (*clientv3.CompactResponse, error) {
		return s.client.Compact(ctx, revision)
	})
}

func (s *store) put(ctx context.Context, objects []Object) error {
	operations := make([]clientv3.Op, len(objects))
	for i, object := range objects {
		value, err := object.encode(s.started)
		if err != nil {
			return err
		}
		operations[i] = clientv3.OpPut(object.key().path(), string(value))
	}
	return s.apply(ctx, operations)
}

// apply keeps the operations' order, in transactions that stay under etcd's size limit.
func (s *store) apply(ctx context.Context, operations []clientv3.Op) error {
	const maxOperations, maxBytes = 100, 1 << 20
	for len(operations) > 0 {
		count, size := 1, len(operations[0].ValueBytes())
		for ; count < min(len(operations), maxOperations); count++ {
			next := operations[count]
			size += len(next.ValueBytes())
			repeated := slices.ContainsFunc(operations[:count], func(op clientv3.Op) bool {
				return slices.Equal(op.KeyBytes(), next.KeyBytes())
			})
			if size > maxBytes || repeated {
				break
			}
		}
		if _, err := s.do(ctx, clientv3.OpTxn(nil, operations[:count], nil)); err != nil {
			return fmt.Errorf("writing %s to the sandbox's etcd: %w", operations[0].KeyBytes(), err)
		}
		operations = operations[count:]
	}
	return nil
}

// stop does not wait for an etcd that has failed, since that one never ends.
func (s *store) stop() {
	_, _ = abandon.OnEnd(s.healthy, func() (struct{}, error) {
		defer s.etcd.Close()
		return struct{}{}, s.client.Close()
	})
}
