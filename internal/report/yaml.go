package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// emitYAML writes the keys and values of the JSON report.
func emitYAML(w io.Writer, document jsonReport) error {
	var values map[string]any
	data, err := json.Marshal(document)
	if err == nil {
		err = utiljson.Unmarshal(data, &values)
	}
	var encoded strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(err, encoder.Encode(quoteActive(values)), encoder.Close()); err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	return emit(w, respell(encoded.String(), func(r rune) string { return fmt.Sprintf(`\U%08x`, r) }))
}

// quoteActive puts each text that a log would act on in double quotes, where it takes one line and can have escapes.
func quoteActive(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = quoteActive(child)
		}
	case []any:
		for i, item := range value {
			value[i] = quoteActive(item)
		}
	case string:
		if Inert(value) != strings.TrimRight(value, "\n") || strings.Contains(value, "\t") {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: value}
		}
	}
	return value
}
