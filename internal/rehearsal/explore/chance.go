package explore

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

var identifier = regexp.MustCompile(`[.$]?\w+`)

const randomLetters = "rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr"

// standIn takes the same arguments as a function whose result is random, or is "" for any other.
func standIn(function string) string {
	switch function {
	case "randAlphaNum", "randAlpha", "randAscii", "randBytes":
		return `printf "%.[2]*[1]s" "` + randomLetters + `"`
	case "randNumeric":
		return `printf "%.[2]*[1]s" "` + strings.Repeat("7", len(randomLetters)) + `"`
	case "randInt":
		return "min"
	case "uuidv4":
		return `"a7a7a7a7-a7a7-47a7-a7a7-a7a7a7a7a7a7"`
	case "now":
		return `(toDate "2006" "2020")`
	case "shuffle", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey":
		return "print"
	case "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey",
		"genSignedCert", "genSignedCertWithKey":
		return `dict "Cert" "certificate" "Key" "key"`
	}
	return ""
}

// withoutChance makes a template give the same text each time, so that any difference is a switch's.
// That also spares each render the making of keys.
func withoutChance(source string) string {
	var steady strings.Builder
	start := 0
	for _, action := range trace.Actions(source) {
		for _, match := range identifier.FindAllStringIndex(action.Of(source), -1) {
			word := yamldoc.Span{Start: match[0], End: match[1]}.Shift(action.Start)
			if other := standIn(word.Of(source)); other != "" && !slices.ContainsFunc(action.Strings, word.Overlaps) {
				steady.WriteString(source[start:word.Start] + other)
				start = word.End
			}
		}
	}
	return steady.String() + source[start:]
}
