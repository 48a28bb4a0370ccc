package safety

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func encoded(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

func gzipped(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	must(t, errors.Join(err, writer.Close()))
	return packed.Bytes()
}

// deployed gives the record of the release "demo" in Helm's storage format, and its live objects.
// Each of the documents must have its metadata in block style.
func deployed(t *testing.T, valuesJSON string, documents ...string) string {
	manifest, err := json.Marshal("---\n" + strings.Join(documents, "---\n"))
	must(t, err)
	release := fmt.Sprintf(`{"name": "demo", "namespace": "default", "version": 1, "info": {"status": "deployed"},
		"chart": {"metadata": {"apiVersion": "v2", "name": "demo", "version": "0.9.0"}},
		"config": %s, "manifest": %s}`, valuesJSON, manifest)
	all := fmt.Sprintf(`apiVersion: v1
kind: Secret
type: helm.sh/release.v1
metadata: {name: sh.helm.release.v1.demo.v1, namespace: default,
  labels: {owner: helm, name: demo, status: deployed, version: "1"}}
data: {release: %s}
`, encoded(encoded(string(gzipped(t, []byte(release))))))
	for _, document := range documents {
		all += "---\n" + strings.Replace(document, "metadata:\n", `metadata:
  namespace: default
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: demo, meta.helm.sh/release-namespace: default}
`, 1)
	}
	return all
}
