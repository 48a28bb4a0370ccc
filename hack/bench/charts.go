package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Each of these is a format whose one argument is the API group.
const (
	widgetTemplate = `apiVersion: %[1]s/v1
kind: Widget
metadata: {name: "widget-{{ $i }}"}
spec: {size: {{ $.Values.size }}}
---
`
	deploymentTemplate = `apiVersion: apps/v1
kind: Deployment
metadata: {name: "web-{{ $i }}"}
spec:
  selector:
    matchLabels: {app: "web-{{ $i }}"}
  template:
    metadata:
      labels: {app: "web-{{ $i }}"}
    spec:
      containers:
        - {name: web, image: "%[1]s/web:1"}
---
`
	supportTemplate = `apiVersion: v1
kind: Service
metadata: {name: "web-{{ $i }}"}
spec:
  selector: {app: "web-{{ $i }}"}
  ports: [{port: 80}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "web-{{ $i }}"}
data: {group: %[1]s}
---
`
	smallTemplates = "{{- $i := 0 }}\n" + widgetTemplate + deploymentTemplate
)

const crdFormat = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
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
              properties:
                size: {type: integer, minimum: 1}
`

// largeTemplates makes equally many custom resources, Deployments, Services and ConfigMaps.
func largeTemplates(objects int) string {
	return fmt.Sprintf("{{- range $i := until %d }}\n", objects/4) +
		widgetTemplate + deploymentTemplate + supportTemplate + "{{- end }}\n"
}

func crd(group, kind string, extraFields int) string {
	var text strings.Builder
	fmt.Fprintf(&text, crdFormat, group, kind, strings.ToLower(kind)+"s")
	for i := range extraFields {
		fmt.Fprintf(&text, "                field%d: {type: string, description: One of the settings of a %s.}\n",
			i, kind)
	}
	return text.String()
}

// writeChart gives each chart an API group of its own, so that no run profits from another's CRD.
func writeChart(dir, name, templates string) error {
	group := name + ".example.com"
	return writeFiles(dir, map[string]string{
		"Chart.yaml":             "apiVersion: v2\nname: " + name + "\nversion: 0.1.0\n",
		"values.yaml":            "size: 3\n",
		"crds/widgets.yaml":      crd(group, "Widget", 0),
		"templates/objects.yaml": fmt.Sprintf(templates, group),
	})
}

const (
	kindsPerGroup = 10
	fieldsPerCRD  = 30
)

func writeCRDs(dir string, count int) error {
	files := map[string]string{}
	for i := range count {
		group := fmt.Sprintf("group%d.example.org", i/kindsPerGroup)
		files[fmt.Sprintf("%d.yaml", i)] = crd(group, fmt.Sprintf("Thing%d", i), fieldsPerCRD-1)
	}
	return writeFiles(dir, files)
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
