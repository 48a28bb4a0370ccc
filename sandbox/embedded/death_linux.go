package embedded

import (
	"os/exec"
	"runtime"
	"syscall"
)

// dieWithParent covers the case that this process is itself killed.
func dieWithParent(command *exec.Cmd) {
	// The signal is tied to the thread that starts the command.
	runtime.LockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
