//go:build !linux

package shell

import "syscall"

// dieWithParent has no counterpart outside Linux.
func dieWithParent() *syscall.SysProcAttr {
	return nil
}
