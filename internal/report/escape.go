package report

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// A GitHub runner obeys a line that starts with "::" once trimmed, and "##[" anywhere in a line.
var leadingCommand = regexp.MustCompile(`(?m)^([\t\pZ\pM]*)::`)

// defuse breaks the sequences that a GitHub runner obeys. Applying it twice changes nothing more.
func defuse(text string) string {
	return leadingCommand.ReplaceAllString(defuseInline(text), `$1\::`)
}

func defuseInline(text string) string {
	return strings.ReplaceAll(text, "##[", `##\[`)
}

// visible spells out, as Go would, every character but the tab that acts instead of showing:
// line breaks, terminal escapes, bidirectional controls and the like.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return defuseInline(b.String())
}

// oneLine makes text safe to show within a line.
func oneLine(text string) string {
	return strings.ReplaceAll(visible(text), "\t", "    ")
}

// lines splits text into lines that are safe to show.
func lines(text string) []string {
	var result []string
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		result = append(result, visible(strings.TrimRight(line, "\r\n")))
	}
	return result
}

// clip shortens text to limit runes, the last of them an ellipsis.
func clip(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	return string(runes[:limit-1]) + "…"
}

// columns is how wide a terminal draws text that oneLine returned.
func columns(text string) int {
	total := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}
