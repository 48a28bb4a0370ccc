package values

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

var (
	// complaint is what Go prints for a missing value, or for one of another type than printf was told.
	complaint = regexp.MustCompile(
		`%![a-zA-Z]?\((?:<nil>|MISSING|NOVERB|EXTRA [^)]*|(?:float64|int64|int|string|bool)=[^)]*)\)|<nil>`)
	// lossyNumber has a leading or a trailing zero, or is a hash that YAML takes for a power of ten.
	lossyNumber = regexp.MustCompile(`(?m)(?:^|[\s\[,])(?:0\d+|\d+\.\d*0|\d+[eE]\d+)[ \t]*(?:$|[\r#,\]}])`)
	// takesNumbers matches the fields of quantities and of queries.
	takesNumbers = regexp.MustCompile(
		`\.(?:limits|requests|hard|capacity)[.\[]|\.(?:sizeLimit|storage|memory|expr|query)$`)
	versionKey = regexp.MustCompile(`(?i)(?:tag|version|release|revision|commit|sha)s?$`)
)

// eachText visits the texts of an object. Those of a Secret's data are decoded.
func eachText(object *unstructured.Unstructured, visit func(at fieldpath.Path, text string)) {
	fieldpath.Walk(object.Object, func(at fieldpath.Path, _ any) bool {
		if text, isText := textAt(object, at); isText {
			visit(at, text)
		}
		return true
	})
}

func textAt(object *unstructured.Unstructured, at fieldpath.Path) (string, bool) {
	value, _ := at.Get(object.Object)
	text, isText := value.(string)
	if isText && at[0].Key == "data" && object.GetKind() == "Secret" {
		decoded, err := base64.StdEncoding.DecodeString(text)
		return string(decoded), err == nil
	}
	return text, isText
}

// fieldsWith visits the texts of the chart's objects that may have one of the words.
func (s *survey) fieldsWith(words []string, visit func(index int, at fieldpath.Path, text string)) {
	for _, index := range s.writes {
		entry := s.e.Journal[index]
		has := func(word string) bool { return strings.Contains(entry.Text, word) }
		if !crd.Is(entry.Stated) && (entry.Stated.GetKind() == "Secret" || slices.ContainsFunc(words, has)) {
			eachText(entry.Stated, func(at fieldpath.Path, text string) { visit(index, at, text) })
		}
	}
}

func (s *survey) findComplaints() {
	s.fieldsWith([]string{"%!", "nil"}, func(index int, at fieldpath.Path, text string) {
		for _, found := range complaint.FindAllString(text, -1) {
			if !isWritten(s.Chart.Root, found) &&
				!s.hasText(func(value string) bool { return strings.Contains(value, found) }) {
				s.e.Values.Mangled = append(s.e.Values.Mangled,
					evidence.Mangled{Entry: index, Field: at, Rendered: found})
				return
			}
		}
	})
}

// isWritten is true of a chart's own text. One in an action is only compared with.
func isWritten(chart *render.Part, text string) bool {
	inFile := func(file render.File) bool {
		return bytes.Contains(file.Data, []byte(text)) && !strings.HasSuffix(file.Name, ".md")
	}
	inTemplate := func(file render.File) bool {
		if !inFile(file) {
			return false
		}
		source, inActions := string(file.Data), 0
		for _, action := range trace.Actions(source) {
			if within := action.Of(source); strings.Contains(within, "eq ") || strings.Contains(within, "ne ") {
				inActions += strings.Count(within, text)
			}
		}
		return strings.Count(source, text) > inActions
	}
	return slices.ContainsFunc(chart.Files, inFile) || slices.ContainsFunc(chart.Templates, inTemplate) ||
		slices.ContainsFunc(chart.Subcharts, func(subchart *render.Part) bool { return isWritten(subchart, text) })
}

// number is a value that a template would print in another form than it was meant in.
type number struct {
	evidence.Mangled
	// standIn prints as it was meant.
	standIn any
	// isText says that the chart has a text for its default.
	isText bool
}

func (s *survey) oddNumbers() (numbers []number) {
	documents := documentsOf(lists.Filter(s.valueFiles(), func(f render.File) bool {
		return lossyNumber.Match(f.Data)
	}))
	fieldpath.Walk(s.Run.Values(), func(at fieldpath.Path, value any) bool {
		float, isFloat := value.(float64)
		if !isFloat {
			return true
		}
		odd := number{Mangled: evidence.Mangled{Value: at, Rendered: fmt.Sprint(float)}}
		if written := writtenAs(documents, at, float); lossyNumber.MatchString(written) && written != odd.Rendered {
			odd.Meant, odd.standIn, odd.NeedsQuotes = written, written, true
			_, odd.isText = defaultOf(s.Chart.Root, at).(string)
		} else if strings.Contains(odd.Rendered, "e+") && math.Abs(float) < math.MaxInt64 &&
			float == math.Trunc(float) {
			odd.Meant, odd.standIn = strconv.FormatInt(int64(float), 10), int64(float)
		}
		if odd.standIn != nil {
			numbers = append(numbers, odd)
		}
		return true
	})
	return numbers
}

func writtenAs(documents []*yamldoc.Document, at fieldpath.Path, value float64) string {
	for _, doc := range documents {
		if text := doc.Scalar(at); text != "" {
			if stated, _ := at.Get(doc.Data()); stated == value {
				return text
			}
		}
	}
	return ""
}

// matters is false where the one form is as good as the other.
func (n number) matters(object *unstructured.Unstructured, field fieldpath.Path, text string) bool {
	name := field[len(field)-1].Key
	if takesNumbers.MatchString(field.String()) {
		return false
	} else if !n.NeedsQuotes {
		// In a query an exponent is as good.
		return !regexp.MustCompile(`(?:[<>*/+]|[<>!=]=) ` + regexp.QuoteMeta(n.Rendered)).MatchString(text)
	} else if !strings.ContainsAny(n.Meant, ".eE") {
		// A mode in octal is the same number in a document that is itself YAML.
		return !strings.Contains(text, "\n")
	}
	// 0.50 and 1e3 are numbers like any other, unless they name a version.
	variable, _ := field[:len(field)-1].Child("name").Get(object.Object)
	names := []string{name, fmt.Sprint(variable)}
	for _, step := range n.Value[max(0, len(n.Value)-2):] {
		names = append(names, step.Key)
	}
	isImage := name == "image" && strings.Contains(text, ":"+n.Rendered)
	return isImage || n.isText && !strings.HasPrefix(n.Meant, "0.") ||
		slices.ContainsFunc(names, versionKey.MatchString)
}

// findMangledNumbers renders the chart with each suspect as it was meant, to see which fields it is in.
func (s *survey) findMangledNumbers(ctx context.Context) {
	const mostRenders = 10
	renders := 0
	for _, odd := range s.oddNumbers() {
		var suspects []evidence.Mangled
		word := regexp.MustCompile(`(?:^|[^\d.])` + regexp.QuoteMeta(odd.Rendered) + `(?:$|\D)`)
		s.fieldsWith([]string{odd.Rendered}, func(index int, at fieldpath.Path, text string) {
			if odd.matters(s.e.Journal[index].Stated, at, text) && word.MatchString(text) &&
				!complaint.MatchString(text) {
				odd.Entry, odd.Field = index, at
				suspects = append(suspects, odd.Mangled)
			}
		})
		if len(suspects) == 0 || renders == mostRenders {
			continue
		}
		renders++
		// A template that fails so takes it for a number.
		files, _ := s.Run.RenderWith(ctx, s.with(odd.Value, odd.standIn))
		if at := slices.IndexFunc(suspects, func(m evidence.Mangled) bool { return s.isMended(m, files) }); at >= 0 {
			s.e.Values.Mangled = append(s.e.Values.Mangled, suspects[at])
		}
	}
}

// with returns values that replace one. A list is replaced whole.
func (s *survey) with(path fieldpath.Path, value any) map[string]any {
	top := nested([]fieldpath.Path{path[:1]}, s.Run.Values())
	values := runtime.DeepCopyJSON(top)
	last := path[len(path)-1]
	switch parent, _ := path[:len(path)-1].Get(values); parent := parent.(type) {
	case map[string]any:
		parent[last.Key] = value
	case []any:
		parent[last.Index] = value
	}
	return values
}

func (s *survey) isMended(suspect evidence.Mangled, files map[string]string) bool {
	entry := s.e.Journal[suspect.Entry]
	before, _ := textAt(entry.Stated, suspect.Field)
	return slices.ContainsFunc(twinsOf(entry.Object, files), func(object *unstructured.Unstructured) bool {
		after, _ := textAt(object, suspect.Field)
		return strings.Count(after, suspect.Meant) > strings.Count(before, suspect.Meant)
	})
}

// twinsOf finds an object in another rendering.
func twinsOf(object *render.Object, files map[string]string) (twins []*unstructured.Unstructured) {
	for name, text := range files {
		// After a post-renderer the template may not be known.
		if _, isKnown := files[object.Template]; isKnown && name != object.Template {
			continue
		}
		for _, twin := range yamldoc.Objects(text) {
			if twin.GetKind() == object.Stated.GetKind() && twin.GetName() == object.Stated.GetName() {
				twins = append(twins, twin)
			}
		}
	}
	return twins
}
