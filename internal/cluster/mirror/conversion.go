package mirror

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// withoutConversion stores objects at one version, so that there is nothing to convert.
func withoutConversion(object *unstructured.Unstructured, version string) *unstructured.Unstructured {
	if strategy, _, _ := unstructured.NestedString(object.Object, "spec", "conversion", "strategy"); strategy != "Webhook" {
		return object
	}
	plain := editVersions(object, func(each map[string]any) { each["storage"] = each["name"] == version })
	unstructured.RemoveNestedField(plain.Object, "spec", "conversion")
	return plain
}

// relabelManagers moves a custom resource's field managers to the version that is being written.
// Server-side apply would convert the object to each manager's version, which takes the webhook.
func (m *Mirror) relabelManagers(ctx context.Context, ref Ref) error {
	if !m.crds[ref.Resource.GroupResource().String()].ConvertsByWebhook() || m.Current(ref) == nil {
		return nil
	}
	stored, err := m.Stored(ctx, ref)
	if err != nil || stored == nil {
		return err
	}
	managers := stored.GetManagedFields()
	for i := range managers {
		managers[i].APIVersion = stored.GetAPIVersion()
	}
	stored.SetManagedFields(managers)
	return m.seed(ctx, ref.Resource, stored)
}
