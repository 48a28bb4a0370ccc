// Package child is the contract between a sandbox and the server process that it launches.
//
// The child connects to a socket in the sandbox's folder, and sends the objects that a new cluster
// starts with as two lists, the second once it knows its APIs. It then waits for the byte Seeded. It
// lives only as long as that connection, so it ends however its parent does. Unless the parent said
// Stop, the child then removes the folder.
package child

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

const (
	// DirFlag carries the sandbox's folder, and marks the process as a child.
	DirFlag = "chartcheck-sandbox"
	// Socket and SettingsFile are in that folder.
	Socket       = "child.sock"
	SettingsFile = "child.json"
	// Certificate and Key serve the API, and the server's calls to itself.
	Certificate = "apiserver.crt"
	Key         = "apiserver.key"
)

// The bytes that a parent sends.
const (
	Seeded byte = iota + 1
	Stop
)

// Settings are what kube-apiserver has no flag for.
type Settings struct {
	// Binary is a stock kube-apiserver to run in place of the embedded one.
	Binary  string
	Version version.Info
	// These are as in sandbox.Options.
	OpenAPI, EstablishCRDs bool
	// HasOwnFlags says that the server has more flags than every sandbox gives it.
	HasOwnFlags bool
}

// Default is an object that a new cluster starts with. The child has it typed, and the parent unstructured.
type Default[T any] struct {
	Resource schema.GroupResource
	Object   T
}
