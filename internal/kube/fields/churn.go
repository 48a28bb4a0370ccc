package fields

import (
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

var (
	versionKey, versionValue = regexp.MustCompile(`(?:^|/)(?:chart|version)$`), regexp.MustCompile(`\d\.\d`)
	digestKey, digestValue   = regexp.MustCompile(`(?i)checksum|hash|sha`), regexp.MustCompile(`^[[:xdigit:]]{8,}$`)
)

// isChurn is true of a label or an annotation that changes with every version or setting.
func isChurn(key, value string) bool {
	return versionKey.MatchString(key) && versionValue.MatchString(value) ||
		digestKey.MatchString(key) && digestValue.MatchString(value)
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
		if len(at) < 2 || !isMap || at[len(at)-2].Key != "metadata" ||
			at[len(at)-1].Key != "labels" && at[len(at)-1].Key != "annotations" {
			return len(at) == 0 || at[len(at)-1].Key != "managedFields" && at[len(at)-1].Key != "openAPIV3Schema"
		}
		for key, old := range marks {
			now, _ := at.Child(key).Get(after.Object)
			if text, isText := now.(string); isText && old != now && isChurn(key, text) {
				marks[key] = text
				count++
			}
		}
		return false
	})
	return calm, count
}
