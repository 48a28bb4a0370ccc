package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

// shortestLine is the length under which a line of a file, or the value on it, counts as boilerplate.
const shortestLine = 12

var (
	setting = regexp.MustCompile(`^(?:- |export )?["']?([\w.-]+)["']?\s*(?::\s+|:$|=\s*)`)
	// innerCredential matches one inside a line, as in JSON, a connection string or user:password@host.
	innerCredential = regexp.MustCompile(`(?i)` + fields.CredentialWord +
		`(?:(?:"\s*:|\s*=)\s*"([^"]+)"|\s*=\s*'([^']+)'|=([^\s"',;&]+))|(?:^|[\s"'=])[\w.-]+:([^\s"/][^\s"]*)@`)
)

func isFile(value string) bool {
	return strings.Contains(strings.TrimSpace(value), "\n")
}

// forms returns the ways in which a value may be printed.
func forms(value string) []string {
	all := quotedForms(value)
	if trimmed := strings.TrimSpace(value); trimmed != value {
		all = append(all, quotedForms(trimmed)...)
	}
	all = append(all, url.QueryEscape(value))
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		encoded := encoding.EncodeToString([]byte(value))
		all = append(all, encoded, strings.TrimRight(encoded, "="))
		// Inside a longer text, as in "user:password", the value starts at any of three offsets.
		for skipped := 0; skipped < 3 && len(value)-skipped >= shortest; skipped++ {
			rest := value[skipped:]
			all = append(all, encoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
	}
	// Go prints a []byte as a list of numbers.
	decimal := strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]")
	return append(all, decimal, strings.ReplaceAll(decimal, " ", ","))
}

// formsOfParts does the same for the parts of a value that tell a secret by themselves.
func formsOfParts(value string) (all []string) {
	for _, span := range passwordsOfURLs(value) {
		all = append(all, quotedForms(span.Of(value))...)
	}
	for _, match := range innerCredential.FindAllStringSubmatch(value, -1) {
		all = append(all, quotedForms(strings.Join(match[1:], ""))...)
	}
	if isFile(value) {
		for line := range strings.Lines(value) {
			for _, part := range secretParts(strings.TrimSpace(line)) {
				all = append(all, quotedForms(part)...)
			}
		}
	}
	return all
}

// quotedForms returns the text as it is, and as it looks between Go's, JSON's and YAML's quotes.
func quotedForms(text string) []string {
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	all := []string{text, strings.ReplaceAll(text, "'", "''")}
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }
	if !strings.ContainsFunc(text, needsEscape) {
		return all
	}
	all = append(all, inside(strconv.Quote(text)))
	for _, escapeHTML := range []bool{true, false} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		if encoder.Encode(text) == nil {
			all = append(all, inside(strings.TrimSuffix(quoted.String(), "\n")))
		}
	}
	return all
}

// secretParts picks from one line of a file what is worth hiding wherever it appears.
func secretParts(line string) []string {
	if strings.HasPrefix(line, "-----") {
		return nil
	}
	match := setting.FindStringSubmatch(line)
	// Padding ends a line of base64, and starts no value.
	if match == nil || strings.HasSuffix(line, "=") && strings.Trim(line[len(match[0]):], "=") == "" {
		if len(line) < shortestLine {
			return nil
		}
		return []string{line}
	}
	key, value := match[1], strings.Trim(line[len(match[0]):], `"',;`)
	switch {
	case fields.IsCredentialKey(key) && len(value) >= shortest:
		return []string{line, value}
	case len(value) < shortestLine || key == "apiVersion" || key == "kind":
		return nil
	}
	return []string{line}
}
