package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chartcheck/chartcheck/internal/command/worker/launch"
	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/gitops"
)

const (
	serveArgument = "serve-as-worker"
	// notText is not UTF-8, as a file's name need not be.
	notText = "caf\xe9"
)

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != serveArgument {
		os.Exit(m.Run())
	}
	newRunner := func(parent *Parent) Reader { return &faulty{progress: parent.Progress} }
	if err := Serve(context.Background(), os.Stdin, os.Stdout, newRunner); err != nil {
		os.Exit(1)
	}
}

// faulty commits the fault that a plan's release names, or else answers with its process's number.
type faulty struct {
	progress func(string)
	closed   bool
}

func (f *faulty) Run(ctx context.Context, p plan.Plan) []finding.Result {
	f.progress("started")
	switch p.Ops[0].Release.Options.Release {
	case "wait":
		<-ctx.Done()
	case "loop":
		time.Sleep(time.Hour)
	case "grow":
		for held := [][]byte{}; len(held) < 1024; time.Sleep(time.Millisecond) {
			held = append(held, make([]byte, 1<<20))
		}
	case "die":
		os.Exit(7)
	case "panic":
		panic("a bug")
	}
	return []finding.Result{{Release: strconv.Itoa(os.Getpid()), Findings: []finding.Finding{{Identity: notText}}}}
}

func (f *faulty) Read(_ context.Context, request gitops.Request) (gitops.Reading, error) {
	if request.Path == "" {
		return gitops.Reading{}, errors.New("there is no path")
	}
	sync := &plan.Sync{Stages: &plan.Stages{}}
	return gitops.Reading{Plan: plan.Plan{Ops: []plan.Op{{Sync: sync, Control: &plan.Control{}}}}}, nil
}

func TestAReadingKeepsItsEmptyParts(t *testing.T) {
	client := newClient(t)
	if _, err := client.Read(t.Context(), gitops.Request{}); err == nil || err.Error() != "there is no path" {
		t.Errorf("got %v, want the reader's own error", err)
	}
	reading, err := client.Read(t.Context(), gitops.Request{Start: gitops.Start{Path: "clusters"}})
	if err != nil {
		t.Fatal(err)
	} else if op := reading.Plan.Ops[0]; op.Control == nil || op.Sync.Stages == nil || op.Sync.Waves != nil {
		t.Errorf("got %+v, want a Control, Stages and no Waves", op)
	}
}

func (f *faulty) Close() error {
	f.closed = true
	return nil
}

func planFor(fault string) plan.Plan {
	op := plan.Op{Role: plan.Checked}
	op.Release.Options.Release = fault
	return plan.Plan{Ops: []plan.Op{op}}
}

func newClient(t *testing.T) *Client {
	client := &Client{
		Launch: func() (*launch.Process, error) { return launch.Start(exec.Command(os.Args[0], serveArgument)) },
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func processOf(t *testing.T, client *Client) string {
	t.Helper()
	client.Budget, client.Progress = limits.Budget{}, nil
	result := client.Run(t.Context(), planFor(""))[0]
	if result.Error != "" || result.Findings[0].Identity != notText {
		t.Fatalf("got %+v, want a finding with its identity", result)
	}
	return result.Release
}

func TestAFaultGivesAnUncheckedResultAndANewWorker(t *testing.T) {
	client := newClient(t)
	for fault, test := range map[string]struct {
		budget limits.Budget
		want   string
	}{
		"loop": {limits.Budget{Time: 50 * time.Millisecond},
			"time limit of 50ms; look for a template that loops, or raise --max-time"},
		"grow":  {limits.Budget{Memory: 128 << 20}, "memory limit of 128Mi"},
		"die":   {want: "exit status 7"},
		"panic": {want: "chartcheck"},
	} {
		before := processOf(t, client)
		client.Budget = test.budget
		result := client.Run(t.Context(), planFor(fault))[0]
		if result.Verdict != finding.Unchecked || !strings.Contains(result.Error, test.want) {
			t.Errorf("%s: got %+v, want an error with %q", fault, result, test.want)
		}
		if processOf(t, client) == before {
			t.Errorf("%s: the worker was kept", fault)
		}
	}
}

func TestCancellingKeepsOnlyAWorkerThatStops(t *testing.T) {
	client := newClient(t)
	for fault, wantKept := range map[string]bool{"wait": true, "loop": false} {
		before := processOf(t, client)
		ctx, cancel := context.WithCancel(t.Context())
		client.Progress = func(string) { cancel() }
		client.Run(ctx, planFor(fault))
		cancel()
		if kept := processOf(t, client) == before; kept != wantKept {
			t.Errorf("%s: worker kept: %t", fault, kept)
		}
	}
}

func TestServeClosesItsRunnerWhenTheInputEndsMidRun(t *testing.T) {
	in, orders := io.Pipe()
	runner := &faulty{progress: func(string) { _ = orders.Close() }}
	go func() { _ = gob.NewEncoder(orders).Encode(order{Plan: new(planFor("wait"))}) }()
	err := Serve(t.Context(), in, io.Discard, func(*Parent) Reader { return runner })
	if err != nil || !runner.closed {
		t.Errorf("error %v, closed %t", err, runner.closed)
	}
}
