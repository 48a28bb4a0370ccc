//go:build !linux

package embedded

import "os/exec"

// dieWithParent has no counterpart outside Linux.
func dieWithParent(*exec.Cmd) {}
