package config

import (
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// chartcheck.schema.json has the same patterns.
var (
	kubeVersionPattern     = regexp.MustCompile(`^v?1\.[0-9]+(\.[0-9]+([-+][0-9A-Za-z.+-]+)?)?$`)
	deployerVersionPattern = regexp.MustCompile(`^v?[0-9]+\.[0-9]+(\.[0-9]+([-+][0-9A-Za-z.+-]+)?)?$`)
	namespacePattern       = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	releasePattern         = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,51}[a-z0-9])?$`)
	releasesPattern        = regexp.MustCompile(`^[-.a-z0-9*]+(/[-.a-z0-9*]+)?$`)
	objectPattern          = regexp.MustCompile(`^[A-Za-z0-9*]+(/[^/]+){0,2}$`)
)

func (d *decoder) oneOf(into *string, allowed ...string) reader {
	return func(key string, value *yaml.Node) {
		d.text(into)(key, value)
		if !slices.Contains(allowed, *into) {
			d.fail(value, "%s cannot be %q; %s", key, *into, suggest.OneOf(*into, allowed))
		}
	}
}

func (d *decoder) matching(into *string, pattern *regexp.Regexp, expected string) reader {
	return func(key string, value *yaml.Node) {
		d.text(into)(key, value)
		if !pattern.MatchString(*into) {
			d.fail(value, "%s cannot be %q; it must be %s", key, *into, expected)
		}
	}
}

func (d *decoder) podSecurity(into *string) field {
	return field{"podSecurity", d.oneOf(into, "privileged", "baseline", "restricted")}
}

func (d *decoder) rights(into *string) field {
	return field{"rights", d.oneOf(into, "mine", "admin")}
}

func (d *decoder) path(into *string) reader {
	return func(key string, value *yaml.Node) {
		d.text(into)(key, value)
		*into = d.config.Resolve(*into)
		d.config.paths = append(d.config.paths, writtenPath{*into, value.Line})
	}
}

func (d *decoder) releaseName(into *string) reader {
	return d.matching(into, releasePattern, "at most 53 lower-case letters, digits, hyphens and dots")
}

func (d *decoder) namespace(into *string) field {
	return field{"namespace", d.matching(into, namespacePattern, "at most 63 lower-case letters, digits and hyphens")}
}

func (d *decoder) texts(into *[]string) reader {
	return d.list(func(key string, value *yaml.Node) {
		var text string
		d.text(&text)(key, value)
		*into = append(*into, text)
	})
}

// at also notes the value's line.
func at(line *int, read reader) reader {
	return func(key string, value *yaml.Node) {
		*line = value.Line
		read(key, value)
	}
}

func (d *decoder) paths(into *[]string) reader {
	return d.list(func(key string, value *yaml.Node) {
		var path string
		d.path(&path)(key, value)
		*into = append(*into, path)
	})
}

func (d *decoder) sources(into *map[string]string) reader {
	return func(key string, value *yaml.Node) {
		*into = map[string]string{}
		for _, p := range d.pairs(key, value) {
			var folder string
			d.path(&folder)(p.key.Value, p.value)
			(*into)[p.key.Value] = folder
		}
	}
}
