// Package locate maps a field of a rendered object back to the line that the chart's author must edit.
package locate

import (
	"context"

	"github.com/chartcheck/chartcheck/internal/fieldpath"
	"github.com/chartcheck/chartcheck/internal/finding"
)

// File is a chart file or a values file.
type File struct {
	Name string
	Data []byte
}

// Input is one chart with one set of values.
type Input struct {
	Root       string
	Dir        string
	Files      []File
	ValueFiles []File
	Set        map[string]any
	Values     map[string]any
	Render     func(ctx context.Context, rewrite func(name string, source []byte) []byte) (map[string]string, error)
}

// Document is one YAML document that Helm sent on.
type Document struct {
	Template   string
	Text       string
	Occurrence int
}

// Locator answers questions about one Input.
type Locator struct{ in Input }

// New does no work.
func New(in Input) *Locator { return &Locator{in: in} }

// Field finds the place of a field.
func (l *Locator) Field(ctx context.Context, doc Document, path fieldpath.Path) finding.Place {
	return finding.Place{}
}

// File names a template's file.
func (l *Locator) File(template string) finding.Place { return finding.Place{} }

// HelmError finds the place that an error of Helm's is about.
func (l *Locator) HelmError(ctx context.Context, message string) finding.Place {
	return finding.Place{}
}
