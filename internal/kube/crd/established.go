package crd

import (
	"encoding/base64"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/util/webhook"
)

// Established returns a copy with the status of a CRD that has long been served. The server
// delays each create for a CRD that was established only a moment ago.
func Established(definition *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	definition = definition.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(definition)
	status := &definition.Status
	status.AcceptedNames = *definition.Spec.Names.DeepCopy()
	for _, version := range definition.Spec.Versions {
		if version.Storage && !slices.Contains(status.StoredVersions, version.Name) {
			status.StoredVersions = append(status.StoredVersions, version.Name)
		}
	}
	for _, condition := range []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.NamesAccepted, Reason: "NoConflicts", Message: "no conflicts found"},
		{Type: apiextensionsv1.Established, Reason: "InitialNamesAccepted",
			Message: "the initial names have been accepted"},
	} {
		condition.Status = apiextensionsv1.ConditionTrue
		apihelpers.SetCRDCondition(definition, condition)
	}
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime = metav1.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return definition
}

// IsEstablished is false of nil.
func IsEstablished(object *unstructured.Unstructured) bool {
	if object == nil {
		return false
	}
	stored, err := NewStored(object)
	return err == nil && apihelpers.IsCRDConditionTrue(stored.Outline, apiextensionsv1.Established)
}

// HasInvalidBundle reports whether the server cannot use the caBundle of a CRD's conversion webhook.
func HasInvalidBundle(object *unstructured.Unstructured) bool {
	text, _, _ := unstructured.NestedString(object.Object, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	bundle, err := base64.StdEncoding.DecodeString(text)
	return err != nil || len(webhook.ValidateCABundle(nil, bundle)) > 0
}
