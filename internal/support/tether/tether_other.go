//go:build !linux

// Package tether runs programs that must not outlive this one.
package tether

import "os/exec"

// Run only runs the command: no other system than Linux can tie it to this process.
func Run(command *exec.Cmd) error {
	return command.Run()
}
