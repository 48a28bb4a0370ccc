// Package launch starts a worker's process. It imports next to nothing, for the sake of package headstart.
package launch

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// Process is a running worker.
type Process struct {
	Command *exec.Cmd
	Input   io.WriteCloser
	// Output and Errors must be read. Errors ends with Wait.
	Output io.Reader
	Errors *io.PipeReader

	errors *io.PipeWriter
}

// Worker starts this program as one.
func Worker(debug bool) (*Process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return Start(exec.Command(program, "worker", "--debug="+strconv.FormatBool(debug)))
}

// Start starts any program as one.
func Start(command *exec.Cmd) (*Process, error) {
	p := &Process{Command: command}
	p.Errors, p.errors = io.Pipe()
	// The child's own children may hold the pipe open for a moment after it.
	command.Stderr, command.WaitDelay = p.errors, time.Second
	var inputErr, outputErr error
	p.Input, inputErr = command.StdinPipe()
	p.Output, outputErr = command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	} else if err := command.Start(); err != nil {
		return nil, err
	}
	return p, nil
}

// Wait ends the input and waits for the process. The command's ProcessState has the outcome.
func (p *Process) Wait() {
	_ = p.Input.Close()
	_ = p.Command.Wait()
	_ = p.errors.Close()
}

// Discard ends a process that was given no work. It does nothing for nil.
func (p *Process) Discard() {
	if p != nil {
		_ = p.Command.Process.Kill()
		_ = p.Errors.Close()
		p.Wait()
	}
}
