package report

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

var (
	// GitHub's runner obeys a line that starts with "::" once trimmed.
	leadingCommand = regexp.MustCompile(`(?m)^([\t\pZ\pM]*)::`)
	// It, Azure Pipelines and TeamCity obey "##[", "##vso[" and "##teamcity[" anywhere in a line.
	inlineCommand = regexp.MustCompile(`(##[A-Za-z]*)\[`)
)

// defuse breaks the sequences that a CI runner obeys. Applying it twice changes nothing more.
func defuse(text string) string {
	return leadingCommand.ReplaceAllString(defuseInline(text), `$1\::`)
}

func defuseInline(text string) string {
	return inlineCommand.ReplaceAllString(text, `$1\[`)
}

// Inert makes any text safe for a terminal or a CI log. It keeps the lines.
func Inert(text string) string {
	return defuse(strings.Join(lines(text), "\n"))
}

// respell writes what a terminal or a CI log would act on as escapes. In the JSON and YAML that
// it is given, that stands only in double quotes, so a parser reads the same values.
func respell(encoded string, escape func(rune) string) string {
	var b strings.Builder
	for _, r := range encoded {
		if unicode.IsGraphic(r) || r == '\n' {
			b.WriteRune(r)
		} else {
			b.WriteString(escape(r))
		}
	}
	return inlineCommand.ReplaceAllString(b.String(), `${1}\u005b`)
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
