package plan

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Explore asks for the switches of a plan's one chart to be tried too.
type Explore struct {
	IsOn     bool
	Switches []Switch
}

// Switch is what the user says of one, or with * in its name of several.
type Switch struct {
	// Name is spelt as for --set.
	Name string
	Skip bool
	// Set are the arguments of --set that go with it, and Try the values to give it.
	Set, Try []string
}

// Matches takes the name of one switch.
func (s Switch) Matches(name string) bool {
	return matchesGlob(s.Name, name)
}

// Path is that of its value.
func (s Switch) Path() fieldpath.Path {
	keys := strings.Split(strings.ReplaceAll(s.Name, `\.`, "\x00"), ".")
	for i := range keys {
		keys[i] = strings.ReplaceAll(keys[i], "\x00", ".")
	}
	return fieldpath.Keys(keys...)
}
