package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// Policy is how the user wants findings to count.
type Policy struct {
	Ignore []Ignore
	// Severity replaces that of a rule's findings.
	Severity map[string]finding.Severity
	// Strict fails on warnings too.
	Strict bool
	// MayBreak, if set, is the reason why the errors of an upgrade are only warnings.
	MayBreak string
}

// Ignore takes out the findings of a rule.
type Ignore struct {
	Rule string
	// Object, if set, is "Kind", "Kind/name" or "Kind/namespace/name", where * stands for any text.
	Object string
	// Release, if set, is "name" or "namespace/name", with the same *.
	Release string
}

// For returns the policy for one release, which may have entries of its own.
func (p Policy) For(namespace, release string, own ...Ignore) Policy {
	p.Ignore = slices.DeleteFunc(slices.Concat(p.Ignore, own), func(ignore Ignore) bool {
		name := release
		if strings.Contains(ignore.Release, "/") {
			name = namespace + "/" + release
		}
		return ignore.Release != "" && !matchesGlob(ignore.Release, name)
	})
	return p
}

// Ignores reports whether a finding is to be left out.
func (p Policy) Ignores(f finding.Finding) bool {
	return slices.ContainsFunc(p.Ignore, func(ignore Ignore) bool {
		return ignore.Rule == f.Rule && (ignore.Object == "" || matchesObject(ignore.Object, f.Object))
	})
}

func matchesObject(pattern string, object *finding.Object) bool {
	if object == nil {
		return false
	}
	patterns := strings.Split(pattern, "/")
	parts := []string{object.Kind, object.Namespace, object.Name}
	if len(patterns) < len(parts) {
		parts = []string{object.Kind, object.Name}[:len(patterns)]
	}
	return slices.EqualFunc(patterns, parts, matchesGlob)
}

// matchesGlob knows only *, because the names of RBAC objects may hold the other characters of a glob.
func matchesGlob(pattern, text string) bool {
	matched, err := regexp.MatchString("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", text)
	return err == nil && matched
}
