package config

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const formatVersion = 1

func (d *decoder) config(root *yaml.Node, c *Config) error {
	const what = "the configuration"
	// The version comes first, wherever it stands: a newer file's new keys are not mistakes.
	pairs, err := d.pairs(what, root)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if p.key.Value == "version" && !isNull(p.value) {
			if err := d.version(p.key.Value, p.value); err != nil {
				return err
			}
		}
	}
	return d.mapping(what, root,
		field{"version", d.version},
		field{"targets", d.list(d.target(&c.Targets))},
		field{"helm", d.list(d.helm(&c.Helm))},
		d.podSecurity(&c.PodSecurity),
		d.rights(&c.Rights),
		field{"charts", d.list(d.chart(&c.Charts))},
		field{"ignore", d.list(d.ignore(&c.Ignore))},
	)
}

func (d *decoder) version(key string, value *yaml.Node) error {
	if version, err := strconv.Atoi(value.Value); err == nil && version > formatVersion {
		return d.errorf(value, "the file has version %d, and this chartcheck reads only version %d; upgrade chartcheck",
			version, formatVersion)
	}
	return d.oneOf(new(string), strconv.Itoa(formatVersion))(key, value)
}

func (d *decoder) helm(into *[]int) reader {
	return func(key string, value *yaml.Node) error {
		var text string
		if err := d.oneOf(&text, "3", "4")(key, value); err != nil {
			return err
		}
		major, err := strconv.Atoi(text)
		if slices.Contains(*into, major) {
			return d.errorf(value, "Helm %d is listed twice", major)
		}
		*into = append(*into, major)
		return err
	}
}

func (d *decoder) target(into *[]Target) reader {
	return func(_ string, node *yaml.Node) error {
		var t Target
		err := d.mapping("a target", node,
			field{"name", d.text(&t.Name)},
			field{"snapshot", d.path(&t.Snapshot)},
			field{"context", d.text(&t.Context)},
			field{"kubeVersion", d.matching(&t.KubeVersion, kubeVersionPattern, "a Kubernetes version such as 1.34")},
			d.podSecurity(&t.PodSecurity),
			d.rights(&t.Rights),
		)
		switch {
		case err != nil:
			return err
		case t.Snapshot != "" && t.Context != "":
			return d.errorf(node, "a target has a snapshot or a context, not both")
		case t.Name != "" && slices.ContainsFunc(*into, func(other Target) bool { return other.Name == t.Name }):
			return d.errorf(node, "there is already a target named %q", t.Name)
		}
		*into = append(*into, t)
		return nil
	}
}

func (d *decoder) chart(into *[]Chart) reader {
	listed := map[string]bool{}
	return func(_ string, node *yaml.Node) error {
		var c Chart
		err := d.mapping("a chart", node,
			field{"path", d.path(&c.Path)},
			field{"release", d.matching(&c.Release, releasePattern,
				"at most 53 lower-case letters, digits, hyphens and dots")},
			field{"namespace", d.matching(&c.Namespace, namespacePattern,
				"at most 63 lower-case letters, digits and hyphens")},
			field{"values", d.paths(&c.Values)},
			field{"crds", d.paths(&c.CRDs)},
		)
		switch {
		case err != nil:
			return err
		case c.Path == "":
			return d.errorf(node, "a chart needs a path")
		case listed[c.Path]:
			return d.errorf(node, "the chart %q is listed twice", c.Path)
		}
		listed[c.Path] = true
		*into = append(*into, c)
		return nil
	}
}

func (d *decoder) ignore(into *[]Ignore) reader {
	return func(_ string, node *yaml.Node) error {
		var i Ignore
		err := d.mapping("an ignore entry", node,
			field{"rule", d.oneOf(&i.Rule, d.rules...)},
			field{"chart", d.path(&i.Chart)},
			field{"object", d.matching(&i.Object, objectPattern, "Kind, Kind/name or Kind/namespace/name")},
			field{"reason", d.text(&i.Reason)},
		)
		switch {
		case err != nil:
			return err
		case i.Rule == "":
			return d.errorf(node, "an ignore entry needs a rule")
		case i.Reason == "":
			return d.errorf(node, "an ignore entry needs a reason: say why %s does not matter here", i.Rule)
		}
		*into = append(*into, i)
		return nil
	}
}
