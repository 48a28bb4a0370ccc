//go:build modules

// Package hack holds the project's scripts.
//
// k8s.io/kubernetes requires its sibling modules at v0.0.0, which does not exist, so go.mod
// requires each at its real version. These imports keep the unused ones from being tidied away.
package hack

import (
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
