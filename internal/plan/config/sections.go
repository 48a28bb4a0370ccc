package config

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

const formatVersion = 1

func (d *decoder) document(root *yaml.Node) {
	const what = "the configuration"
	// The version comes first, wherever it stands: a newer file's new keys are not mistakes.
	for _, p := range d.pairs(what, root) {
		if p.key.Value == "version" && !isNull(p.value) {
			d.version(p.key.Value, p.value)
		}
	}
	d.mapping(what, root,
		field{"version", d.version},
		field{"targets", d.list(d.target)},
		field{"helm", d.list(d.helm)},
		d.podSecurity(&d.config.PodSecurity),
		d.rights(&d.config.Rights),
		field{"crds", d.paths(&d.config.CRDs)},
		field{"charts", d.list(d.chart)},
		field{"releases", d.list(d.release)},
		field{"ignore", d.list(d.ignore)},
		field{"severity", d.severity},
	)
	d.checkReleases()
}

func (d *decoder) version(key string, value *yaml.Node) {
	if version, err := strconv.Atoi(value.Value); err == nil && version > formatVersion {
		d.fail(value, "the file has version %d, and this chartcheck reads only version %d; upgrade chartcheck",
			version, formatVersion)
	}
	d.oneOf(new(string), strconv.Itoa(formatVersion))(key, value)
}

func (d *decoder) helm(key string, value *yaml.Node) {
	var text string
	d.oneOf(&text, "3", "4")(key, value)
	major, _ := strconv.Atoi(text)
	if slices.Contains(d.config.Helm, major) {
		d.fail(value, "Helm %d is listed twice", major)
	}
	d.config.Helm = append(d.config.Helm, major)
}

func (d *decoder) target(_ string, node *yaml.Node) {
	var t Target
	d.mapping("a target", node,
		field{"name", d.text(&t.Name)},
		field{"snapshot", d.path(&t.Snapshot)},
		field{"context", d.text(&t.Context)},
		field{"kubeVersion", d.matching(&t.KubeVersion, kubeVersionPattern, "a Kubernetes version such as 1.34")},
		d.podSecurity(&t.PodSecurity),
		d.rights(&t.Rights),
		field{"crds", d.paths(&t.CRDs)},
		field{"path", d.path(&t.Path)},
		field{"sources", d.sources(&t.Sources)},
		field{"environment", d.text(&t.Environment)},
		field{"deployerVersion", d.matching(&t.DeployerVersion, deployerVersionPattern, "a version such as 2.7")},
	)
	switch {
	case t.Path == "" && (t.Sources != nil || t.Environment != "" || t.DeployerVersion != ""):
		d.fail(node, "a target with sources, an environment or a deployerVersion needs a path")
	case t.Snapshot != "" && t.Context != "":
		d.fail(node, "a target has a snapshot or a context, not both")
	case t.Name != "" && slices.ContainsFunc(d.config.Targets, func(other Target) bool { return other.Name == t.Name }):
		d.fail(node, "there is already a target named %q", t.Name)
	}
	d.config.Targets = append(d.config.Targets, t)
}

func (d *decoder) chart(_ string, node *yaml.Node) {
	var c Chart
	d.mapping("a chart", node,
		field{"path", d.path(&c.Path)},
		field{"release", d.releaseName(&c.Release)},
		d.namespace(&c.Namespace),
		field{"values", d.paths(&c.Values)},
		field{"crds", d.paths(&c.CRDs)},
		field{"explore", d.list(func(_ string, node *yaml.Node) { c.Explore = append(c.Explore, d.explored(node)) })},
	)
	switch {
	case c.Path == "":
		d.fail(node, "a chart needs a path")
	case d.chartPaths[c.Path]:
		d.fail(node, "the chart %q is listed twice", c.Path)
	}
	d.chartPaths[c.Path] = true
	d.config.Charts = append(d.config.Charts, c)
}

func (d *decoder) explored(node *yaml.Node) (s plan.Switch) {
	var skip string
	d.mapping("a switch", node,
		field{"switch", d.text(&s.Name)},
		field{"skip", d.oneOf(&skip, "true", "false")},
		field{"set", d.texts(&s.Set)},
		field{"try", d.texts(&s.Try)},
	)
	if s.Skip = skip == "true"; s.Name == "" {
		d.fail(node, "an entry of explore needs a switch")
	} else if len(s.Try) > 0 && strings.Contains(s.Name, "*") {
		d.fail(node, "try is for one switch, not for a pattern")
	}
	for _, setting := range s.Set {
		if _, err := strvals.Parse(setting); err != nil {
			d.fail(node, "set takes what --set does: %v", err)
		}
	}
	return s
}

func (d *decoder) ignore(_ string, node *yaml.Node) {
	var i Ignore
	d.mapping("an ignore entry", node,
		field{"rule", d.oneOf(&i.Rule, d.rules...)},
		field{"chart", d.path(&i.Chart)},
		field{"release", d.matching(&i.Release, releasesPattern, "a name or namespace/name")},
		field{"object", d.matching(&i.Object, objectPattern, "Kind, Kind/name or Kind/namespace/name")},
		field{"reason", d.text(&i.Reason)},
	)
	switch {
	case i.Rule == "":
		d.fail(node, "an ignore entry needs a rule")
	case i.Reason == "":
		d.fail(node, "an ignore entry needs a reason: say why %s does not matter here", i.Rule)
	}
	d.config.Ignore = append(d.config.Ignore, i)
}

func (d *decoder) severity(key string, node *yaml.Node) {
	d.config.Severity = map[string]finding.Severity{}
	for _, p := range d.pairs(key, node) {
		var rule, severity string
		d.oneOf(&rule, d.rules...)("a rule in "+key, p.key)
		d.oneOf(&severity, string(finding.Error), string(finding.Warning), string(finding.Note))(rule, p.value)
		d.config.Severity[rule] = finding.Severity(severity)
	}
}
