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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Hidden stands in for a secret value.
const Hidden = "<hidden>"

// meantAsData takes in the misspellings of a Secret's keys, whose values are no less secret.
var meantAsData = regexp.MustCompile(`(?i)^(?:str|data|binary|secret)`)

// Redactor hides the values that it has been told of. The zero value is ready, and its methods
// may be called from several goroutines.
type Redactor struct {
	mutex   sync.RWMutex
	secrets index
	// names and whatever is a part of places are public. The places are squeezed, a line each.
	names  sets.Set[string]
	places string
}

// Spare makes names public, such as those of objects. A value that equals one is left as it is:
// to hide it there would garble the report, and give the value away.
func (r *Redactor) Spare(names ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.names == nil {
		r.names = sets.New[string]()
	}
	r.names.Insert(names...)
}

// SpareParts is Spare for the names that no secret can have got into, such as the release's and
// those of files. It spares each part of them too.
func (r *Redactor) SpareParts(names ...string) {
	var places strings.Builder
	for _, name := range names {
		places.WriteString(squeeze(userInfo.ReplaceAllString(name, "://")) + "\n")
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.places += places.String()
}

// Add makes values known, in every form in which a program may print them.
func (r *Redactor) Add(values ...string) {
	for _, value := range values {
		if len(value) >= shortest {
			r.remember(!isFile(value), forms(value)...)
			r.remember(true, formsOfParts(value)...)
		}
	}
}

// AddSecret makes a Secret's values known. It does nothing for other kinds.
func (r *Redactor) AddSecret(object *unstructured.Unstructured) {
	if object == nil || object.GetKind() != "Secret" || !meansCore(object.GetAPIVersion()) {
		return
	}
	for key, content := range object.Object {
		if plain, isMap := content.(map[string]any); isMap && key != "data" && meantAsData.MatchString(key) {
			for name, value := range plain {
				r.Spare(name)
				r.Add(asText(value))
			}
		}
	}
	encoded, _ := object.Object["data"].(map[string]any)
	for name, value := range encoded {
		r.Spare(name)
		text := asText(value)
		switch decoded, err := base64.StdEncoding.DecodeString(text); {
		case err != nil:
			r.Add(text) // The author forgot to encode it.
		case object.Object["type"] == "helm.sh/release.v1":
			r.remember(true, text, string(decoded))
		case len(decoded) >= shortest:
			r.Add(string(decoded))
			r.remember(!isFile(string(decoded)), text)
		}
	}
}

// meansCore takes in slips such as core/v1. The group of a custom kind has a dot.
func meansCore(apiVersion string) bool {
	return !strings.Contains(apiVersion, ".")
}

func asText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (r *Redactor) remember(areLines bool, texts ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, text := range texts {
		r.secrets.add(text, areLines)
	}
}

// Text replaces every known value, and the password of every URL.
func (r *Redactor) Text(text string) string {
	return hide(text, r.Find(text))
}

// Find returns the secret parts in order. Values that overlap make one span, so no tail shows.
func (r *Redactor) Find(text string) (merged []yamldoc.Span) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	spans := append(passwordsOfURLs(text), r.secrets.find(text, func(part string) bool {
		return r.names.Has(part) || strings.Contains(r.places, part)
	})...)
	slices.SortFunc(spans, func(a, b yamldoc.Span) int { return a.Start - b.Start })
	for _, span := range spans {
		switch last := len(merged) - 1; {
		case insideMarker(text, span):
		case last >= 0 && span.Start < merged[last].End:
			merged[last].End = max(merged[last].End, span.End)
		default:
			merged = append(merged, span)
		}
	}
	return merged
}

// insideMarker lets a text be cleaned twice even when a secret is the word "hidden".
func insideMarker(text string, s yamldoc.Span) bool {
	return s.End-s.Start <= len(Hidden) &&
		strings.Contains(text[max(0, s.End-len(Hidden)):min(len(text), s.Start+len(Hidden))], Hidden)
}

func hide(text string, spans []yamldoc.Span) string {
	if len(spans) == 0 {
		return text
	}
	var clean strings.Builder
	done := 0
	for _, s := range spans {
		clean.WriteString(text[done:s.Start])
		clean.WriteString(Hidden)
		done = s.End
	}
	clean.WriteString(text[done:])
	return clean.String()
}
