package locate

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

const (
	hiddenText = "<hidden>"
	// minSecretLength keeps a value such as "1" from hiding every line that has that digit.
	minSecretLength = 4
)

var (
	secretKind = regexp.MustCompile(`kind["']?:\s*["']?Secret\b`)
	secretData = regexp.MustCompile(`\b(?:data|stringData)["']?:`)
	// leadingKey is what may be shown of a line that cannot be parsed.
	leadingKey = regexp.MustCompile(`^\s*(?:- +)*(?:[\w.-]+:(?:\s+|$))?`)
)

// secretSpans returns where the values of a Secret are written, or those of the Secrets in a List.
func secretSpans(doc *yamldoc.Document) []yamldoc.Span {
	objects := []fieldpath.Path{nil}
	for items := fieldpath.Keys("items"); ; {
		item := items.Item(len(objects) - 1)
		if _, depth := doc.Find(item); depth < len(item) {
			break
		}
		objects = append(objects, item)
	}
	var spans []yamldoc.Span
	for _, object := range objects {
		if doc.Scalar(object.Child("kind")) != "Secret" && doc.Scalar(fieldpath.Keys("kind")) != "SecretList" {
			continue
		}
		for _, e := range append(doc.ScalarsUnder(object, "data"), doc.ScalarsUnder(object, "stringData")...) {
			spans = append(spans, e.Value())
		}
	}
	return spans
}

// hiddenSource returns what to hide of the template line that wrote the question's field.
func (q question) hiddenSource(key trace.Part, line yamldoc.Span) []yamldoc.Span {
	field := yamldoc.LineAt(q.Text, q.entry.Start)
	field.End = max(field.End, q.entry.ValueEnd)
	// An entry of a Secret's data may have slipped out of it.
	isStray := q.sent.Scalar(fieldpath.Keys("kind")) == "Secret" && len(q.path) == 1 &&
		!slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, q.path[0].Key)
	if !isStray && !slices.ContainsFunc(q.secrets, field.Overlaps) && !q.quotesSecret(line.Of(key.Source)) {
		return nil
	}
	keep := key.Span
	if strings.HasPrefix(key.Source[keep.End:], ":") {
		keep.End++
	}
	return literalsOf(key.Source, line, keep)
}

func (q question) quotesSecret(line string) bool {
	for _, span := range q.secrets {
		value := strings.Trim(span.Of(q.Text), `"'`)
		decoded, _ := base64.StdEncoding.DecodeString(value)
		for _, form := range []string{value, string(decoded)} {
			if len(form) >= minSecretLength && strings.Contains(line, form) {
				return true
			}
		}
	}
	return false
}

// literalsOf returns all of a template's line that could spell out a value: the text but for keep,
// and the strings of the actions.
func literalsOf(source string, line, keep yamldoc.Span) []yamldoc.Span {
	var literals []yamldoc.Span
	shown := []yamldoc.Span{keep, {Start: line.End, End: line.End}}
	for _, action := range trace.Actions(source) {
		if action.Overlaps(line) {
			literals, shown = append(literals, action.Strings...), append(shown, action.Span)
		}
	}
	slices.SortFunc(shown, byStart)
	start := line.Start
	for _, span := range shown {
		gap := yamldoc.Span{Start: start, End: span.Start}
		if start < span.Start && strings.Trim(gap.Of(source), " \t:\"'|") != "" {
			literals = append(literals, gap.Trim(source))
		}
		start = max(start, span.End)
	}
	return literals
}

// guessSecretLines is for a template or a broken document, whose structure is not known. It returns
// the lines of each Secret from its data on, without their keys.
func guessSecretLines(text string) []yamldoc.Span {
	var lines []yamldoc.Span
	for _, doc := range yamldoc.Split(text) {
		data := secretData.FindStringIndex(doc.Of(text))
		if data == nil || !secretKind.MatchString(doc.Of(text)) {
			continue
		}
		start := doc.Start + data[1]
		for _, line := range yamldoc.Lines(text[start:doc.End]) {
			lines = append(lines, afterKey(text, line.Shift(start)))
		}
	}
	return lines
}

// guessHiddenSource returns what to hide of a template's line when no rendered field is known.
func guessHiddenSource(source string, line yamldoc.Span) []yamldoc.Span {
	if !slices.ContainsFunc(guessSecretLines(source), line.Overlaps) {
		return nil
	}
	return literalsWithoutKey(source, line)
}

func literalsWithoutKey(source string, line yamldoc.Span) []yamldoc.Span {
	key := yamldoc.Span{Start: line.Start, End: line.Start + len(leadingKey.FindString(line.Of(source)))}
	return literalsOf(source, line, key)
}

// withSecrets adds the known secret values of a text to what is hidden of it.
func (s *sources) withSecrets(text string, hidden []yamldoc.Span) []yamldoc.Span {
	if _, known := s.secrets[text]; !known && s.in.Secrets != nil {
		s.secrets[text] = s.in.Secrets(text)
	}
	return slices.Concat(hidden, s.secrets[text])
}

// afterKey is the value on a line that cannot be parsed.
func afterKey(text string, line yamldoc.Span) yamldoc.Span {
	line.Start += len(leadingKey.FindString(line.Of(text)))
	return line
}

// mask returns a span of the text with the hidden parts replaced.
func mask(text string, span yamldoc.Span, hidden []yamldoc.Span) string {
	hidden = lists.Filter(hidden, span.Overlaps)
	slices.SortFunc(hidden, byStart)
	var shown strings.Builder
	start := span.Start
	for i, part := range hidden {
		if i == 0 || part.Start >= start {
			shown.WriteString(text[start:max(start, part.Start)] + hiddenText)
		}
		start = min(max(start, part.End), span.End)
	}
	return shown.String() + text[start:span.End]
}

func byStart(a, b yamldoc.Span) int { return cmp.Compare(a.Start, b.Start) }
