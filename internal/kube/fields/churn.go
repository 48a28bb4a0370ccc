package fields

import (
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// churnKeys match the labels and annotations that change with every version or setting.
var churnKeys = map[string]*regexp.Regexp{
	"labels":      regexp.MustCompile(`^(?:(?:helm\.sh/)?chart|(?:.*/)?version)$`),
	"annotations": regexp.MustCompile(`(?i)checksum|[-/._](?:hash|sha256(?:sum)?)$|^helm\.sh/chart$|/version$`),
}

// WithoutChurn returns the old object as if its version labels and checksums were already the new
// one's, and how many were not. Either may be nil. A selector is never churn.
func WithoutChurn(before, after *unstructured.Unstructured) (_ *unstructured.Unstructured, count int) {
	if before == nil || after == nil {
		return before, 0
	}
	calm := before.DeepCopy()
	fieldpath.Walk(calm.Object, func(at fieldpath.Path, value any) bool {
		marks, isMap := value.(map[string]any)
		if len(at) < 2 || !isMap || at[len(at)-2].Key != "metadata" || churnKeys[at[len(at)-1].Key] == nil {
			return len(at) == 0 || at[len(at)-1].Key != "managedFields" && at[len(at)-1].Key != "openAPIV3Schema"
		}
		for key, old := range marks {
			now, _ := at.Child(key).Get(after.Object)
			if text, isText := now.(string); isText && old != now && churnKeys[at[len(at)-1].Key].MatchString(key) {
				marks[key] = text
				count++
			}
		}
		return false
	})
	return calm, count
}
