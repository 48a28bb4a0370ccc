package locate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// flaws is what is wrong with a document. Each count weighs more than all that follow it.
type flaws struct {
	// misfits are the keys that the kind lacks, that have the wrong type or that are repeated.
	misfits int
	// keys counts what has not been swallowed by a text, and so is no flaw.
	keys int
	// oddities are uneven indentation, and the empties: keys with nothing under them.
	oddities, empties int

	data       map[string]any
	undeclared []fieldpath.Path
}

func (f flaws) compare(other flaws) int {
	return slices.Compare([]int{f.misfits, -f.keys, f.oddities}, []int{other.misfits, -other.keys, other.oddities})
}

// flawsOf is false for a text that is no YAML map.
func flawsOf(text string) (f flaws, parses bool) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || utiljson.Unmarshal(data, &f.data) != nil {
		return f, false
	}
	object := &unstructured.Unstructured{Object: f.data}
	f.undeclared = fields.Undeclared(object)
	f.misfits = len(f.undeclared) + len(fields.Mistyped(object)) + len(fields.Duplicates(text))
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		f.misfits += 100
	}
	fieldpath.Walk(f.data, func(at fieldpath.Path, _ any) bool {
		if len(at) > 0 && !at[len(at)-1].IsIndex {
			f.keys++
		}
		return true
	})
	lines, above, opens := contentLines(text), 0, false
	for _, line := range lines {
		content, column := line.Of(text), columnOf(text, line.Start)
		if column < columnOf(text, lines[0].Start) {
			// The parser has taken this for the end.
			return f, false
		}
		isEmpty := opens && (column < above || column == above && !strings.HasPrefix(content, "-"))
		if isEmpty {
			f.empties++
		}
		if isEmpty || column%2 == 1 || column > above+2 || column > above && !opens {
			f.oddities++
		}
		above, opens = column+len(content)-len(strings.TrimLeft(content, "- ")), strings.HasSuffix(content, ":")
	}
	return f, true
}

// contentLines are without their indentation.
func contentLines(text string) (lines []yamldoc.Span) {
	for _, line := range yamldoc.Lines(text) {
		if line = line.Trim(text); line.Start < line.End && text[line.Start] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// columnOf is the indentation of the line that holds the offset.
func columnOf(text string, offset int) int {
	line := yamldoc.LineAt(text, offset).Of(text)
	return len(line) - len(strings.TrimLeft(line, " "))
}
