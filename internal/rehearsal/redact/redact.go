// Package redact keeps secret values out of reports and logs.
package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Hidden stands in for a secret value.
const Hidden = "<hidden>"

const (
	// shortest is the length under which a value would match too much ordinary text.
	shortest = 6
	// longestOverlap bounds the search inside a match, which keeps repetitive text linear.
	longestOverlap = 256
)

// meantAsData takes in the misspellings of a Secret's keys, whose values are no less secret.
var meantAsData = regexp.MustCompile(`(?i)^(?:str|data|binary|secret)`)

// Redactor hides the values that it has been told of. The zero value is ready, and its methods
// may be called from several goroutines.
type Redactor struct {
	mutex sync.RWMutex
	known map[string]bool
	// lengths holds, for the first bytes of each known text, the lengths of such texts in order.
	lengths map[string][]int
}

// Add makes values known, in every form in which a program may print them.
func (r *Redactor) Add(values ...string) {
	for _, value := range values {
		if len(value) >= shortest {
			r.remember(forms(value)...)
		}
	}
}

// AddSecret makes a Secret's values known. It does nothing for other kinds.
func (r *Redactor) AddSecret(object *unstructured.Unstructured) {
	if object == nil || object.GetKind() != "Secret" || object.GetAPIVersion() != "v1" {
		return
	}
	for key, content := range object.Object {
		if plain, isMap := content.(map[string]any); isMap && key != "data" && meantAsData.MatchString(key) {
			for _, value := range plain {
				r.Add(asText(value))
			}
		}
	}
	encoded, _ := object.Object["data"].(map[string]any)
	for _, value := range encoded {
		text := asText(value)
		switch decoded, err := base64.StdEncoding.DecodeString(text); {
		case err != nil:
			r.Add(text) // The author forgot to encode it.
		case object.Object["type"] == "helm.sh/release.v1":
			r.remember(text, string(decoded))
		case len(decoded) >= shortest:
			r.Add(string(decoded))
			r.remember(text)
		}
	}
}

func asText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (r *Redactor) remember(texts ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.known == nil {
		r.known, r.lengths = map[string]bool{}, map[string][]int{}
	}
	for _, text := range texts {
		if len(text) < shortest {
			continue
		}
		r.known[text] = true
		start := text[:shortest]
		if at, found := slices.BinarySearch(r.lengths[start], len(text)); !found {
			r.lengths[start] = slices.Insert(r.lengths[start], at, len(text))
		}
	}
}

// Text replaces every known value.
func (r *Redactor) Text(text string) string {
	return hide(text, r.find(text))
}

// span is a range of bytes.
type span struct{ start, end int }

// find returns the secret parts in order. Values that overlap make one span, so no tail shows.
func (r *Redactor) find(text string) (spans []span) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	for i := 0; len(r.known) > 0 && i+shortest <= len(text); i++ {
		end := i + r.longestAt(text[i:])
		if end == i || insideMarker(text, span{i, end}) {
			continue
		}
		skipTo := end - longestOverlap
		if last := len(spans) - 1; last >= 0 && i < spans[last].end {
			// Another value may start just where the last one ended.
			skipTo = min(skipTo, spans[last].end-1)
			spans[last].end = max(spans[last].end, end)
		} else {
			spans = append(spans, span{i, end})
		}
		i = max(i, skipTo)
	}
	return spans
}

func (r *Redactor) longestAt(text string) int {
	for _, length := range slices.Backward(r.lengths[text[:shortest]]) {
		if length <= len(text) && r.known[text[:length]] {
			return length
		}
	}
	return 0
}

// insideMarker lets a text be cleaned twice even when a secret is the word "hidden".
func insideMarker(text string, s span) bool {
	return s.end-s.start <= len(Hidden) &&
		strings.Contains(text[max(0, s.end-len(Hidden)):min(len(text), s.start+len(Hidden))], Hidden)
}

func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var clean strings.Builder
	done := 0
	for _, s := range spans {
		clean.WriteString(text[done:s.start])
		clean.WriteString(Hidden)
		done = s.end
	}
	clean.WriteString(text[done:])
	return clean.String()
}
