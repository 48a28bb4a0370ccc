package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// maxSteps bounds the nodes visited, which aliases can make far more than the file holds.
const maxSteps = 100_000

// decoder walks YAML nodes. Decoding into structs would lose the lines of bad values, and could not suggest keys.
type decoder struct {
	file  string
	rules []string
	steps int
}

// reader reads the value of the key that it is given.
type reader func(key string, value *yaml.Node) error

// field is a key that a mapping may have.
type field struct {
	key  string
	read reader
}

type pair struct{ key, value *yaml.Node }

func (d *decoder) errorf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", d.file, at.Line, fmt.Sprintf(format, args...))
}

func isNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

// visit follows an alias.
func (d *decoder) visit(node *yaml.Node) (*yaml.Node, error) {
	if d.steps++; d.steps > maxSteps {
		return nil, d.errorf(node, "with its aliases expanded, the file holds more than %d values", maxSteps)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

// mapping reads the keys of what, such as "a target". A key with no value counts as absent.
func (d *decoder) mapping(what string, node *yaml.Node, fields ...field) error {
	pairs, err := d.pairs(what, node)
	if err != nil {
		return err
	}
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, p := range pairs {
		index := slices.Index(keys, p.key.Value)
		if index < 0 {
			advice := suggest.Advice(p.key.Value, keys, "use one of "+strings.Join(keys, ", "))
			return d.errorf(p.key, "unknown key %q in %s; %s", p.key.Value, what, advice)
		}
		if isNull(p.value) {
			continue
		}
		if err := fields[index].read(p.key.Value, p.value); err != nil {
			return err
		}
	}
	return nil
}

// pairs returns a mapping's own keys, and then those that "<<" adds.
func (d *decoder) pairs(what string, node *yaml.Node) ([]pair, error) {
	if node.Kind != yaml.MappingNode {
		return nil, d.errorf(node, "%s must be a mapping of keys to values", what)
	}
	var pairs []pair
	var merged *yaml.Node
	lines := map[string]int{}
	for nodes := range slices.Chunk(node.Content, 2) {
		key := nodes[0]
		value, err := d.visit(nodes[1])
		if err != nil {
			return nil, err
		}
		if line, repeated := lines[key.Value]; repeated {
			return nil, d.errorf(key, "duplicate key %q, first set on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		if key.ShortTag() == "!!merge" {
			merged = value
		} else {
			pairs = append(pairs, pair{key, value})
		}
	}
	if merged == nil {
		return pairs, nil
	}
	err := d.list(func(_ string, source *yaml.Node) error {
		inherited, err := d.pairs(what, source)
		d.steps += len(inherited)
		for _, p := range inherited {
			if _, set := lines[p.key.Value]; !set {
				lines[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
		return err
	})("<<", merged)
	return pairs, err
}

// list reads each item. A single value stands for a list of one.
func (d *decoder) list(read reader) reader {
	return func(key string, value *yaml.Node) error {
		if value.Kind != yaml.SequenceNode {
			return read(key, value)
		}
		for _, item := range value.Content {
			item, err := d.visit(item)
			if err != nil {
				return err
			}
			if err := read(key, item); err != nil {
				return err
			}
		}
		return nil
	}
}

// text reads a value as it is written, so that 1.30 does not become 1.3.
func (d *decoder) text(into *string) reader {
	return func(key string, value *yaml.Node) error {
		if value.Kind != yaml.ScalarNode {
			return d.errorf(value, "%s must be a single value, not a list or a mapping", key)
		}
		if isNull(value) || strings.TrimSpace(value.Value) == "" {
			return d.errorf(value, "%s must not be empty", key)
		}
		*into = value.Value
		return nil
	}
}
