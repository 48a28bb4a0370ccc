package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func checkChart(l plan.Limits, chart *render.Chart) error {
	switch {
	case l.ChartBytes > 0 && chart.Size > l.ChartBytes:
		return fmt.Errorf("the chart's files have %d bytes, over the limit of %d; --max-chart-size raises it",
			chart.Size, l.ChartBytes)
	case l.Nesting > 0 && chart.Depth > l.Nesting:
		return fmt.Errorf("the values are nested more than %d deep; --max-nesting raises the limit", l.Nesting)
	case l.NoFileRefs && slices.ContainsFunc(chart.Schemas, refersToFile):
		return errors.New("a values.schema.json of the chart refers to a file outside it, " +
			"which only the command line can allow, with --allow files")
	}
	return nil
}

// refersToFile follows Helm, to which a relative reference is to a file unless the schema has an address.
func refersToFile(schema []byte) (refers bool) {
	var root map[string]any
	_ = json.Unmarshal(schema, &root) // Helm reports one that does not parse, and follows nothing in it.
	own, _ := root["$id"].(string)
	fieldpath.Walk(root, func(at fieldpath.Path, value any) bool {
		text, isText := value.(string)
		if address, err := url.Parse(text); isText && err == nil {
			key := at[len(at)-1].Key
			isReference := slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef", "$schema"}, key)
			refers = refers || address.Scheme == "file" && (isReference || key == "$id" || key == "id") ||
				isReference && address.Scheme == "" && address.Path != "" && !strings.HasPrefix(own, "http")
		}
		return true
	})
	return refers
}

// counter holds one deploy to the limits.
type counter struct {
	limits plan.Limits
	// lastHook is counted once, though Helm builds it to delete it and again to create it.
	lastHook string
	objects  int
	bytes    int64
}

func (c *counter) admit(objects []*render.Object) error {
	for _, object := range objects {
		if object.Phase == render.PhaseStored || object.Phase.IsHook() && object.Text == c.lastHook {
			continue
		} else if object.Phase.IsHook() {
			c.lastHook = object.Text
		}
		if c.objects++; object.Item <= 0 {
			c.bytes += int64(len(object.Text))
		}
		switch limits := c.limits; {
		case limits.Objects > 0 && c.objects > limits.Objects:
			return fmt.Errorf("the chart has more than %d objects; --max-objects raises the limit", limits.Objects)
		case limits.RenderedBytes > 0 && c.bytes > limits.RenderedBytes:
			return fmt.Errorf("the chart renders more than %d bytes; --max-rendered-size raises the limit",
				limits.RenderedBytes)
		case limits.Nesting > 0 && fields.Depth(object.Stated.Object) > limits.Nesting:
			return fmt.Errorf("%s is nested more than %d deep; --max-nesting raises the limit",
				evidence.Identify(object.Stated), limits.Nesting)
		}
	}
	return nil
}
