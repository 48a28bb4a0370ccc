//go:build !unix

package sandbox

import "os/exec"

func leaveProcessGroup(*exec.Cmd) {}
