// Package helpprobe answers envtest's "--help" probe of the server program.
//
// It imports next to nothing, so its init runs before Kubernetes' own, which take 0.1 s.
package helpprobe

import (
	"os"
	"strings"
)

// ProgramName is the name under which the sandbox launches its server.
const ProgramName = "chartcheck-apiserver"

func init() {
	if len(os.Args) == 2 && os.Args[1] == "--help" && strings.HasSuffix(os.Args[0], ProgramName) {
		os.Exit(0)
	}
}
