// Package embedded is the sandbox's server process. It is the only package that imports
// k8s.io/kubernetes, so only a program's main package should import it.
package embedded

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/chartcheck/chartcheck/internal/support/tether"
	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

// ServeIfLaunched returns at once, unless a sandbox launched this process as its server: then
// it serves until the sandbox ends, and exits. Call it first in main.
func ServeIfLaunched() {
	marker := "--" + child.DirFlag + "="
	at := slices.IndexFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, marker) })
	if at < 1 {
		return
	}
	// A log line to a parent that has died must not end this process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	debug.SetGCPercent(200)
	dir := strings.TrimPrefix(os.Args[at], marker)
	if err := serve(dir, slices.Concat(os.Args[1:at], os.Args[at+1:])); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(dir string, args []string) error {
	var settings child.Settings
	data, err := os.ReadFile(filepath.Join(dir, child.SettingsFile))
	if err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return fmt.Errorf("reading the sandbox's settings: %w", err)
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	conn, err := net.Dial("unix", filepath.Join(dir, child.Socket))
	if err != nil {
		return fmt.Errorf("reaching the sandbox: %w", err)
	}
	parent := watchParent(conn)
	ended := make(chan error, 1)
	go func() {
		if settings.Binary != "" {
			ended <- runStock(parent, settings.Binary, args)
		} else {
			ended <- runEmbedded(parent, settings, args)
		}
	}()
	select {
	case err = <-ended:
	case <-parent.alive.Done():
		// The embedded server needs no orderly end, but a stock one must be seen to go.
		if settings.Binary != "" {
			err = <-ended
		}
	}
	if parent.alive.Err() == nil {
		return err
	} else if parent.cleansUp {
		return nil
	}
	// Windows does not remove a working folder.
	return errors.Join(os.Chdir(filepath.Dir(dir)), os.RemoveAll(dir))
}

// parent is the sandbox's end of the connection.
type parent struct {
	conn   net.Conn
	alive  context.Context
	seeded chan struct{}
	// cleansUp is set before alive ends. Such a parent's etcd is still using the folder.
	cleansUp bool
}

func watchParent(conn net.Conn) *parent {
	alive, gone := context.WithCancel(context.Background())
	p := &parent{conn: conn, alive: alive, seeded: make(chan struct{})}
	go func() {
		defer gone()
		said := bufio.NewReader(conn)
		word, _ := said.ReadByte()
		if word == child.Seeded {
			close(p.seeded)
			word, _ = said.ReadByte()
		}
		p.cleansUp = word == child.Stop
	}()
	return p
}

func (p *parent) send(objects defaults) error {
	return json.NewEncoder(p.conn).Encode(objects)
}

// awaitSeeding sends the last list, and waits until the parent has stored all.
func (p *parent) awaitSeeding(apis defaults) error {
	if err := p.send(apis); err != nil {
		return err
	}
	select {
	case <-p.seeded:
		return nil
	case <-p.alive.Done():
		return p.alive.Err()
	}
}

func runStock(parent *parent, binary string, args []string) error {
	// A stock server makes its own defaults.
	if err := parent.send(nil); err != nil {
		return err
	} else if err := parent.awaitSeeding(nil); err != nil {
		return err
	}
	server := exec.CommandContext(parent.alive, binary, args...)
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	if err := tether.Run(server); err != nil {
		return fmt.Errorf("%s: %w", binary, err)
	}
	return nil
}
