package redact

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

var (
	userInfo = regexp.MustCompile(`://(.*)@`)
	// urlPassword takes in a slash that was not escaped, unless a port may come before it.
	urlPassword = regexp.MustCompile(`://[^\s/:"]*:([^\s/"]+|\d*[^\s\d/"][^\s"]*)@`)
	queryToken  = regexp.MustCompile(`(?i)[?&][\w-]*(?:` + fields.CredentialWord + `|sig|signature)=([^\s"'&]+)`)
	// placeholder matches what a template, a shell or the kubelet puts a password in place of.
	placeholder = regexp.MustCompile(`^(?:%[sv]|\$[A-Z_]+|\$[({].*|\{\{.*)$`)
)

func passwordsOfURLs(text string) (spans []yamldoc.Span) {
	matches := urlPassword.FindAllStringSubmatchIndex(text, -1)
	for _, match := range append(matches, queryToken.FindAllStringSubmatchIndex(text, -1)...) {
		if span := (yamldoc.Span{Start: match[2], End: match[3]}); !placeholder.MatchString(span.Of(text)) {
			spans = append(spans, span)
		}
	}
	return spans
}

// AddAddresses makes the credentials in URLs known: a password, or a token that stands for the user.
// One that was not escaped is known too, as it is quoted when the URL is refused.
func (r *Redactor) AddAddresses(addresses ...string) {
	for _, address := range addresses {
		match := userInfo.FindStringSubmatch(address)
		parsed, err := url.Parse(address)
		if match == nil || err == nil && parsed.User == nil {
			continue
		}
		user, password, _ := strings.Cut(match[1], ":")
		unescaped, _ := url.PathUnescape(cmp.Or(password, user))
		r.Add(cmp.Or(password, user), unescaped)
	}
}
