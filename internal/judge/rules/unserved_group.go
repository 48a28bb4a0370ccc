package rules

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

func unservedGroup() rule {
	return rule{
		name:    "unserved-group",
		summary: "A role has a rule for an API group that the cluster does not serve.",
		meaning: `RBAC stores any rule as it is written, so this one does nothing here. That is common for the verb of a
management platform on a downstream cluster, and for an optional integration. It may also be a slip.`,
		fix: `Correct the group, or grant the right on the cluster that serves it.`,

		eachEntry: checkUnservedGroups,
	}
}

func checkUnservedGroups(e *inquiry, entry *evidence.Entry) []Draft {
	if entry.Resource.Group != rbacv1.GroupName || entry.Stored == nil {
		return nil
	}
	var groups []string
	var first fieldpath.Path
	for i, granted := range fields.As[rbacv1.ClusterRole](entry.Stated).Rules {
		for j, group := range granted.APIGroups {
			if group == "*" || e.Cluster.APIs.Served[group] != nil || slices.Contains(groups, group) ||
				aggregates(e, group) {
				continue
			}
			if groups = append(groups, group); first == nil {
				first = fieldpath.Keys("rules").Item(i).Child("apiGroups").Item(j)
			}
		}
	}
	if len(groups) == 0 {
		return nil
	}
	return []Draft{about(finding.Note, entry.Object, first,
		"the cluster does not serve %s, so the rules for that are stored and do nothing", strings.Join(groups, ", "))}
}

func aggregates(e *inquiry, group string) bool {
	return slices.ContainsFunc(e.written("APIService"), func(service *unstructured.Unstructured) bool {
		return strings.HasSuffix(service.GetName(), "."+group)
	})
}
