// Package tether runs programs that must not outlive this one.
package tether

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Run runs a command that ends even if this process is killed outright.
func Run(command *exec.Cmd) error {
	// The signal is tied to the thread that starts the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command.Run()
}
