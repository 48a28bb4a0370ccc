package crd

import (
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// Leftovers lists what a CRD has kept from apiextensions.k8s.io/v1beta1, which v1 would refuse in a new one.
func Leftovers(definition *apiextensionsv1.CustomResourceDefinition) (leftovers []string) {
	if definition.Spec.PreserveUnknownFields {
		leftovers = append(leftovers, "spec.preserveUnknownFields is true")
	}
	for _, version := range definition.Spec.Versions {
		if problem := structuralProblem(definition, version.Name); problem != "" {
			leftovers = append(leftovers, "the schema of "+version.Name+" is not structural: "+problem)
		}
	}
	return leftovers
}

func structuralProblem(definition *apiextensionsv1.CustomResourceDefinition, version string) string {
	stated := Schema(definition, version)
	if stated == nil {
		// With preserveUnknownFields set, the condition only repeats that.
		condition := apihelpers.FindCRDCondition(definition, apiextensionsv1.NonStructuralSchema)
		if condition != nil && condition.Status == apiextensionsv1.ConditionTrue &&
			!definition.Spec.PreserveUnknownFields {
			return oneLine(condition.Message)
		}
		return "it is missing"
	}
	var internal apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(stated, &internal, nil)
	if err != nil {
		return err.Error()
	}
	structural, err := schema.NewStructural(&internal)
	if err != nil {
		return err.Error()
	}
	switch problems := schema.ValidateStructural(nil, structural); len(problems) {
	case 0:
		return ""
	case 1:
		return problems[0].Error()
	default:
		return fmt.Sprintf("%v (and %d more)", problems[0], len(problems)-1)
	}
}
