apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Pool
    plural: pools
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [min, max]
              properties:
                min:
                  type: integer
                max:
                  type: integer
              x-kubernetes-validations:
                - rule: self.min <= self.max
                  message: must not exceed max
                  fieldPath: .min
