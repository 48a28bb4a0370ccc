package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// maxSteps bounds the nodes visited, which aliases can make far more than the file holds.
const maxSteps = 100_000

// decoder walks YAML nodes. Decoding into structs would lose the lines of bad values, and could not suggest keys.
// It keeps its first fault, and after that visits no more nodes.
type decoder struct {
	config     Config
	chartPaths map[string]bool
	rules      []string
	steps      int
	err        error
}

// reader reads the value of the key that it is given.
type reader func(key string, value *yaml.Node)

// field is a key that a mapping may have.
type field struct {
	key  string
	read reader
}

type pair struct{ key, value *yaml.Node }

func (d *decoder) fail(at *yaml.Node, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s:%d: %s", d.config.Path, at.Line, fmt.Sprintf(format, args...))
	}
}

func isNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

// visit follows an alias.
func (d *decoder) visit(node *yaml.Node) *yaml.Node {
	if d.steps++; d.steps > maxSteps {
		d.fail(node, "with its aliases expanded, the file holds more than %d values", maxSteps)
	}
	return cmp.Or(node.Alias, node)
}

// mapping reads the keys of what, such as "a target". A key with no value counts as absent.
func (d *decoder) mapping(what string, node *yaml.Node, fields ...field) {
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, p := range d.pairs(what, node) {
		switch index := slices.Index(keys, p.key.Value); {
		case d.err != nil:
			return
		case index < 0:
			d.fail(p.key, "unknown key %q in %s; %s", p.key.Value, what, suggest.OneOf(p.key.Value, keys))
		case !isNull(p.value):
			fields[index].read(p.key.Value, p.value)
		}
	}
}

// pairs returns a mapping's own keys, and then those that "<<" adds.
func (d *decoder) pairs(what string, node *yaml.Node) (pairs []pair) {
	if node.Kind != yaml.MappingNode {
		d.fail(node, "%s must be a mapping of keys to values", what)
		return nil
	}
	var merged *yaml.Node
	lines := map[string]int{}
	for nodes := range slices.Chunk(node.Content, 2) {
		key, value := nodes[0], d.visit(nodes[1])
		if line, repeated := lines[key.Value]; repeated {
			d.fail(key, "duplicate key %q, first set on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		if key.ShortTag() == "!!merge" {
			merged = value
		} else {
			pairs = append(pairs, pair{key, value})
		}
	}
	if merged == nil {
		return pairs
	}
	d.list(func(_ string, source *yaml.Node) {
		inherited := d.pairs(what, source)
		if d.err != nil {
			return
		}
		d.steps += len(inherited)
		for _, p := range inherited {
			if _, set := lines[p.key.Value]; !set {
				lines[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	})("<<", merged)
	return pairs
}

// list reads each item. A single value stands for a list of one.
func (d *decoder) list(read reader) reader {
	return func(key string, value *yaml.Node) {
		if value.Kind != yaml.SequenceNode && d.err == nil {
			read(key, value)
			return
		}
		for _, item := range value.Content {
			if item = d.visit(item); d.err != nil {
				return
			}
			read(key, item)
		}
	}
}

// text reads a value as it is written, so that 1.30 does not become 1.3.
func (d *decoder) text(into *string) reader {
	return func(key string, value *yaml.Node) {
		if value.Kind != yaml.ScalarNode {
			d.fail(value, "%s must be a single value, not a list or a mapping", key)
		} else if isNull(value) || strings.TrimSpace(value.Value) == "" {
			d.fail(value, "%s must not be empty", key)
		}
		*into = value.Value
	}
}
