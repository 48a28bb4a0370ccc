package values

import (
	"cmp"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

// renewable matches a certificate or its key, a salted hash and a time, which may well differ each time.
var renewable = regexp.MustCompile(`-----BEGIN |\$2[aby]\$|^\d{4}-\d\d-\d\d`)

// findRegenerated tells a value that the templates make up from one that the user has changed.
func (s *survey) findRegenerated() {
	if len(s.e.Cluster.Gaps[evidence.GapLookup]) > 0 {
		return
	}
	for _, index := range s.writes {
		entry := s.e.Journal[index]
		if entry.Stated.GetKind() != "Secret" || entry.Stored == nil {
			continue
		}
		before := s.e.AtStart(workload.TargetOf(entry.Stored))
		for _, key := range workload.Offers(entry.Stored) {
			old, now := secretAt(before, key), secretAt(entry.Stored, key)
			if old == "" || old == now || renewable.MatchString(now) {
				continue
			}
			first, second := s.renderTwice()
			one, other := twinsOf(entry.Object, first), twinsOf(entry.Object, second)
			if len(one) > 0 && len(other) > 0 && secretAt(one[0], key) != secretAt(other[0], key) {
				s.e.Values.Regenerated = append(s.e.Values.Regenerated, evidence.Regenerated{Entry: index, Key: key})
			}
		}
	}
}

func secretAt(secret *unstructured.Unstructured, key string) string {
	if secret == nil {
		return ""
	}
	plain, _ := textAt(secret, fieldpath.Keys("stringData", key))
	decoded, _ := textAt(secret, fieldpath.Keys("data", key))
	return cmp.Or(plain, decoded)
}
