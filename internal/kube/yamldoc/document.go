// Package yamldoc splits YAML streams, and says where in its text each field of a document is written.
package yamldoc

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Document is one parsed YAML document. All offsets count bytes of Text.
type Document struct {
	Text string

	root       *yaml.Node
	lineStarts []int
	data       any
	decoded    bool
}

// Parse reads the first document of text. Like Helm, it accepts duplicate keys.
func Parse(text string) (*Document, error) {
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("parsing YAML: %w", err)
	}
	doc := &Document{Text: text, root: &yaml.Node{}, lineStarts: lineStarts(text)}
	if len(file.Content) > 0 {
		doc.root = file.Content[0]
	}
	return doc, nil
}

// Data returns the document as Helm decodes it, or nil if Helm cannot.
func (d *Document) Data() any {
	if !d.decoded {
		d.decoded = true
		if err := helmyaml.Unmarshal([]byte(d.Text), &d.data); err != nil {
			d.data = nil
		}
	}
	return d.data
}

// Scalar returns the text of the scalar at a path, without decoding the whole document.
func (d *Document) Scalar(path fieldpath.Path) string {
	found, depth := d.descend(path)
	if depth < len(path) {
		return ""
	}
	return Unalias(found.value).Value
}

// HasAnchor reports whether the value at a path, or one below it, has an anchor.
func (d *Document) HasAnchor(path fieldpath.Path) bool {
	var has func(*yaml.Node) bool
	has = func(node *yaml.Node) bool { return node.Anchor != "" || slices.ContainsFunc(node.Content, has) }
	for depth := range path {
		// A map that is aliased whole may have its keys for where the alias is.
		if found, reached := d.descend(path[:depth+1]); reached <= depth {
			return false
		} else if found.value.Anchor != "" || reached == len(path) {
			return has(found.value)
		}
	}
	return false
}

// Find returns the deepest entry on the path that exists, and how many steps lead to it.
// At depth 0 the entry is the document's root.
func (d *Document) Find(path fieldpath.Path) (Entry, int) {
	found, depth := d.descend(path)
	return d.entry(found), depth
}

func (d *Document) descend(path fieldpath.Path) (member, int) {
	found := member{value: d.root}
	for depth, step := range path {
		next, exists := child(found.value, step)
		if !exists {
			return found, depth
		}
		found = next
	}
	return found, len(path)
}

// PathOf is the inverse of Find.
func (d *Document) PathOf(wanted Entry) (fieldpath.Path, bool) {
	var path fieldpath.Path
	for node := d.root; ; {
		all := members(node)
		i := sort.Search(len(all), func(i int) bool { return d.start(all[i]) > wanted.Start }) - 1
		if i < 0 {
			return nil, false
		}
		if all[i].key == nil {
			path = path.Item(i)
		} else {
			path = path.Child(keyName(all[i].key))
		}
		if d.start(all[i]) == wanted.Start && d.offset(all[i].value) == wanted.ValueStart {
			return path, true
		}
		node = all[i].value
	}
}

// ScalarsUnder returns every scalar that is written at or below a key of the parent: also those
// of overridden duplicates, of merged maps and of the targets of aliases.
func (d *Document) ScalarsUnder(parent fieldpath.Path, key string) []Entry {
	found, depth := d.descend(parent)
	if depth < len(parent) {
		return nil
	}
	var entries []Entry
	seen := map[*yaml.Node]bool{}
	var collect func(member)
	collect = func(m member) {
		if m.value == nil || seen[m.value] {
			return
		}
		seen[m.value] = true
		if m.value.Kind == yaml.ScalarNode {
			entries = append(entries, d.entry(m))
		}
		collect(member{value: m.value.Alias})
		for _, inner := range members(m.value) {
			collect(inner)
		}
	}
	for _, m := range members(Unalias(found.value)) {
		if m.key != nil && (keyName(m.key) == key || m.key.Tag == "!!merge") {
			collect(m)
		}
	}
	return entries
}

// member is a key with its value, or a list item.
type member struct {
	key, value *yaml.Node
	dashed     bool
}

func members(node *yaml.Node) []member {
	var all []member
	switch node.Kind {
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			all = append(all, member{key: node.Content[i], value: node.Content[i+1]})
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			all = append(all, member{value: item, dashed: node.Style&yaml.FlowStyle == 0})
		}
	}
	return all
}

// child takes one step. As in Helm's decoder the last key wins, be it written out or merged in.
func child(node *yaml.Node, step fieldpath.Step) (member, bool) {
	var candidates []member
	index := 0
	if !step.IsIndex {
		candidates = definitions(node, step.Key, map[*yaml.Node]bool{})
	} else if node = Unalias(node); node.Kind == yaml.SequenceNode {
		candidates, index = members(node), step.Index
	}
	if index < 0 || index >= len(candidates) {
		return member{}, false
	}
	return candidates[index], true
}

// Values returns every value of a key, since it may be repeated or merged in.
func Values(mapping *yaml.Node, key string) (values []*yaml.Node) {
	for _, m := range definitions(mapping, key, map[*yaml.Node]bool{}) {
		values = append(values, Unalias(m.value))
	}
	return values
}

// definitions returns the members of a map that set a key, the strongest first. Merges can make cycles.
func definitions(node *yaml.Node, key string, seen map[*yaml.Node]bool) (found []member) {
	if node = Unalias(node); seen[node] || node.Kind != yaml.MappingNode {
		return nil
	}
	seen[node] = true
	for _, m := range slices.Backward(members(node)) {
		if m.key.Tag == "!!merge" {
			merged := []*yaml.Node{m.value}
			if list := Unalias(m.value); list.Kind == yaml.SequenceNode {
				merged = list.Content
			}
			for _, source := range merged {
				found = append(found, definitions(source, key, seen)...)
			}
		} else if keyName(m.key) == key {
			found = append(found, m)
		}
	}
	return found
}

// Unalias returns the node that an alias stands for, and any other node as it is.
func Unalias(node *yaml.Node) *yaml.Node {
	return cmp.Or(node.Alias, node)
}

// keyName gives a key as Helm sends it: Helm reads YAML 1.1, where an unquoted "on" is true.
func keyName(key *yaml.Node) string {
	key = Unalias(key)
	if key.Style != 0 {
		return key.Value
	}
	switch key.Value {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "True", "TRUE":
		return "true"
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "False", "FALSE":
		return "false"
	}
	return key.Value
}

// lineStarts follows the YAML parser, for which more than "\n" ends a line.
func lineStarts(text string) []int {
	starts := []int{len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	for i, r := range text {
		switch r {
		case '\r':
			if !strings.HasPrefix(text[i:], "\r\n") {
				starts = append(starts, i+1)
			}
		case '\n', '\u0085', '\u2028', '\u2029':
			starts = append(starts, i+len(string(r)))
		}
	}
	return starts
}
