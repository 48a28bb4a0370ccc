package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// chartcheck.schema.json has the same patterns.
var (
	kubeVersionPattern = regexp.MustCompile(`^v?1\.[0-9]+(\.[0-9]+([-+][0-9A-Za-z.+-]+)?)?$`)
	namespacePattern   = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	releasePattern     = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,51}[a-z0-9])?$`)
	objectPattern      = regexp.MustCompile(`^[A-Za-z0-9*]+(/[^/]+){0,2}$`)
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

// path reads a path that is relative to the file. A URL, which Helm takes for values and charts, stays as it is.
func (d *decoder) path(into *string) reader {
	return func(key string, value *yaml.Node) {
		d.text(into)(key, value)
		if !filepath.IsAbs(*into) && !strings.Contains(*into, "://") {
			*into = filepath.Join(filepath.Dir(d.config.Path), *into)
			if absolute, err := filepath.Abs(*into); err == nil {
				*into = fromWorkDir(absolute)
			}
		}
	}
}

func (d *decoder) paths(into *[]string) reader {
	return d.list(func(key string, value *yaml.Node) {
		var path string
		d.path(&path)(key, value)
		*into = append(*into, path)
	})
}
