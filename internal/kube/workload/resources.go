package workload

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

var (
	// These match what a ResourceQuota or a LimitRange says of a Pod.
	unstated = regexp.MustCompile(`must specify (limits\.)?(?:requests\.)?(\S+) for: ([^\s,;]+)`)
	exceeded = regexp.MustCompile(`requested: (limits\.)?(?:requests\.)?([^=]+)=`)
	outside  = regexp.MustCompile(`(\S+) usage per Container is \S+\s+(?:but|No) (limit)?(?:request)? is ([^\s,\]]+)`)
)

// Resources returns the field that a quota's or a LimitRange's refusal is about, relative to the
// pod spec. The Pod may lack it.
func Resources(pod *corev1.Pod, refusalText string) fieldpath.Path {
	var candidates []amount
	if match := unstated.FindStringSubmatch(refusalText); match != nil {
		candidates = lists.Filter(amountsOf(pod, match[1] != "", match[2]), func(a amount) bool {
			return a.container == match[3]
		})
	} else if match := outside.FindStringSubmatch(refusalText); match != nil {
		// An amount that is not specified reads as zero.
		said, _ := resource.ParseQuantity(match[3])
		candidates = lists.Filter(amountsOf(pod, match[2] != "", match[1]), func(a amount) bool {
			return a.quantity.Equal(said)
		})
	} else if match := exceeded.FindStringSubmatch(refusalText); match != nil {
		candidates = lists.Filter(amountsOf(pod, match[1] != "", match[2]), func(a amount) bool {
			return !a.quantity.IsZero()
		})
		slices.SortStableFunc(candidates, func(a, b amount) int { return b.quantity.Cmp(a.quantity) })
	}
	if len(candidates) == 0 {
		return fieldpath.Keys("containers").Item(0).Child("resources")
	}
	return candidates[0].path
}

// amount is one container's request or limit of a resource.
type amount struct {
	container string
	path      fieldpath.Path
	quantity  resource.Quantity
}

func amountsOf(pod *corev1.Pod, limits bool, name string) (amounts []amount) {
	add := func(list string, containers []corev1.Container) {
		for i, container := range containers {
			part, stated := "requests", container.Resources.Requests
			if limits {
				part, stated = "limits", container.Resources.Limits
			}
			path := fieldpath.Keys(list).Item(i).Child("resources").Child(part).Child(name)
			amounts = append(amounts, amount{container.Name, path, stated[corev1.ResourceName(name)]})
		}
	}
	add("containers", pod.Spec.Containers)
	add("initContainers", pod.Spec.InitContainers)
	return amounts
}
