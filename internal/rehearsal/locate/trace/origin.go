package trace

import (
	"maps"
	"slices"
	"text/template"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// maxLayers bounds the work on a map that is merged into itself in a loop.
const maxLayers = 64

type originKind int

const (
	unknown     originKind = iota
	fromLiteral            // data, written in a template
	fromValues             // data, at path in the root chart's values
	fromInclude            // path, in the YAML that included holds
	fromDict               // fields
	fromList               // parts
	fromMerge              // parts, the strongest first
)

// origin stands for a template's value, and says where it came from. Nil is unknown. An origin is
// only a lead: it counts once the data there proves to be what was rendered.
type origin struct {
	kind     originKind
	data     any
	path     fieldpath.Path
	included *Output
	fields   map[string]*origin
	parts    []*origin
	// templated is set after tpl, which changes the strings that hold actions.
	templated bool
	// filtered is set after pick or omit, when the keys are fewer than those of the data.
	filtered bool
}

func literal(data any) *origin { return &origin{kind: fromLiteral, data: data} }

func topContext(values map[string]any, subchart fieldpath.Path) *origin {
	fields := map[string]*origin{"Values": (&origin{kind: fromValues, data: values}).follow(subchart)}
	for _, name := range []string{"Capabilities", "Chart", "Files", "Release", "Subcharts", "Template"} {
		fields[name] = nil
	}
	return &origin{kind: fromDict, fields: fields}
}

func (o *origin) is(kind originKind) bool {
	return o == nil && kind == unknown || o != nil && o.kind == kind
}

// clone shields a copy from set and merge, which change their first argument.
func (o *origin) clone() *origin {
	if o == nil {
		return nil
	}
	clone := *o
	return &clone
}

func (o *origin) value() (data any, known bool) {
	switch {
	case o.is(fromLiteral), o.is(fromValues):
		return o.data, true
	case o.is(fromInclude):
		if doc := o.included.wholeYAML(); doc != nil {
			data, _ = o.path.Get(doc.Data())
			return data, true
		}
	}
	return nil, false
}

func (o *origin) isTrue() (truth, known bool) {
	switch {
	case o.is(fromInclude) && len(o.path) == 0:
		return o.included.Text != "", true
	case o.is(fromDict), o.is(fromList):
		return len(o.fields)+len(o.parts) > 0, true
	}
	data, known := o.value()
	truth, _ = template.IsTrue(data)
	return truth, known
}

func (o *origin) follow(path fieldpath.Path) *origin {
	for _, step := range path {
		o = o.child(step)
	}
	return o
}

func (o *origin) child(step fieldpath.Step) *origin {
	switch {
	case o.is(fromValues), o.is(fromInclude), o.is(fromLiteral):
		data, _ := fieldpath.Path{step}.Get(o.data)
		path := append(slices.Clip(o.path), step)
		return &origin{kind: o.kind, data: data, path: path, included: o.included, templated: o.templated}
	case o.is(fromDict) && !step.IsIndex:
		if field, found := o.fields[step.Key]; found {
			return field
		}
		return literal(nil)
	case o.is(fromList) && step.IsIndex && step.Index >= 0 && step.Index < len(o.parts):
		return o.parts[step.Index]
	case o.is(fromMerge):
		return o.mergedChild(step)
	}
	return nil
}

func (o *origin) mergedChild(step fieldpath.Step) *origin {
	var layers []*origin
	for _, layer := range o.parts {
		child := layer.child(step)
		data, known := child.value()
		if known && data == nil {
			continue
		}
		if _, isMap := data.(map[string]any); known && !isMap && len(layers) == 0 {
			return child
		}
		layers = append(layers, child)
	}
	return merged(layers)
}

func merged(layers []*origin) *origin {
	var flat []*origin
	for _, layer := range layers {
		if layer.is(fromMerge) {
			flat = append(flat, layer.parts...)
		} else if truth, known := layer.isTrue(); truth || !known {
			flat = append(flat, layer.clone())
		}
	}
	switch {
	case len(flat) > maxLayers:
		return nil
	case len(flat) == 0:
		return literal(nil)
	case len(flat) == 1:
		return flat[0]
	}
	return &origin{kind: fromMerge, parts: flat}
}

// steps returns the way to each element, in the order of range.
func (o *origin) steps() (steps fieldpath.Path, known bool) {
	data, _ := o.value()
	fields, isMap := data.(map[string]any)
	items, isList := data.([]any)
	switch {
	case o.is(unknown) || o.filtered:
	case isMap:
		return fieldpath.Keys(slices.Sorted(maps.Keys(fields))...), true
	case o.is(fromDict):
		return fieldpath.Keys(slices.Sorted(maps.Keys(o.fields))...), true
	case isList, o.is(fromList):
		for i := range max(len(items), len(o.parts)) {
			steps = append(steps, fieldpath.Step{Index: i, IsIndex: true})
		}
		return steps, true
	}
	return nil, false
}

// asStep reads an origin that is used as a key or index.
func (o *origin) asStep() (fieldpath.Step, bool) {
	switch data, _ := o.value(); data := data.(type) {
	case string:
		return fieldpath.Step{Key: data}, true
	case int:
		return fieldpath.Step{Index: data, IsIndex: true}, true
	}
	return fieldpath.Step{}, false
}
