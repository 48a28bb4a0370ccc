package render

import (
	"cmp"
	"strings"
)

// Part is a chart or a subchart as it is packed, whether the values enable it or not. It must not be changed.
type Part struct {
	Name string
	// Templates, and the Files that those can get, are named from the part's own root.
	Templates, Files []File
	Defaults         map[string]any
	// Values and Schema are the texts of its values.yaml and values.schema.json.
	Values, Schema []byte
	Dependencies   []Dependency
	Subcharts      []*Part
}

// Dependency is an entry of that list in Chart.yaml.
type Dependency struct {
	Name, Alias, Condition string
	ImportValues           []any
	Tags                   []string
}

// Conditions are the dotted paths of the values that may enable it. The first that has one decides.
func (d Dependency) Conditions() []string {
	return strings.FieldsFunc(d.Condition, func(r rune) bool { return r == ',' || r == ' ' })
}

// Named returns the subcharts by the keys under which each gets its values.
func (p *Part) Named() map[string][]*Part {
	named := map[string][]*Part{}
	for _, subchart := range p.Subcharts {
		isListed := false
		for _, dependency := range p.Dependencies {
			if key := cmp.Or(dependency.Alias, dependency.Name); dependency.Name == subchart.Name {
				named[key], isListed = append(named[key], subchart), true
			}
		}
		if !isListed {
			named[subchart.Name] = append(named[subchart.Name], subchart)
		}
	}
	return named
}
