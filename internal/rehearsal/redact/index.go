package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

const (
	// shortest is the length under which a value would match too much ordinary text.
	shortest = 6
	// A value that is cut short is hidden from shortestStart on if the cut is inside a word, from
	// longStart on if it is between two, and from surestStart on whatever follows.
	shortestStart, longStart, surestStart = 8, 24, 64
	// shortestPiece is how much of a key or a token is hidden, from wherever in it.
	shortestPiece = 2 * shortest
	// longestInPieces bounds the index. A longer value is a file, whose lines are known too.
	longestInPieces = 16 << 10
)

// index finds known texts, however their white space and backslashes were changed: YAML folds and
// indents them, and each quoting escapes them again.
type index struct {
	known map[string]bool
	// anchors are by the shortest bytes from their offset on.
	anchors map[string][]anchor
}

// anchor is a place in a known text: its start, or one in a run that looks random.
type anchor struct {
	text   string
	offset int
	// isLine says that the start of the text tells a secret. That of a file is boilerplate.
	isLine, isRandom bool
}

// squeezed is a text without what the index ignores.
type squeezed struct {
	text, original string
	// at has the place in the original of each byte.
	at []int
}

func isIgnored(char byte) bool {
	return char == ' ' || char == '\\' || '\t' <= char && char <= '\r'
}

func squeeze(text string) string {
	return string(slices.DeleteFunc([]byte(text), isIgnored))
}

func newSqueezed(original string) squeezed {
	s := squeezed{text: squeeze(original), original: original}
	s.at = make([]int, 0, len(s.text))
	for i := range len(original) {
		if !isIgnored(original[i]) {
			s.at = append(s.at, i)
		}
	}
	return s
}

// after returns what follows the squeezed text's first bytes in the original.
func (s squeezed) after(length int) string {
	return s.original[s.at[length-1]+1:]
}

var wordRun = regexp.MustCompile(`[\w+/-]{16,}`)

func (x *index) add(original string, isLine bool) {
	text := squeeze(original)
	if len(text) < shortest || x.known[text] {
		return
	} else if x.known == nil {
		x.known, x.anchors = map[string]bool{}, map[string][]anchor{}
	}
	x.known[text] = true
	put := func(a anchor) {
		key := text[a.offset : a.offset+shortest]
		x.anchors[key] = append(x.anchors[key], a)
	}
	put(anchor{text: text, isLine: isLine})
	if len(original) > longestInPieces {
		return
	}
	done, offset := 0, 0
	for _, run := range wordRun.FindAllStringIndex(original, -1) {
		done, offset = run[0], offset+len(squeeze(original[done:run[0]]))
		if word := original[run[0]:run[1]]; looksRandom(word) {
			for i := 0; i+shortest <= len(word); i += shortest {
				put(anchor{text: text, offset: offset + i, isRandom: true})
			}
		}
	}
}

func (x *index) hasPart(part string) bool {
	for text := range x.known {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// looksRandom tells a key from a name, by how often digits and capitals break into it.
func looksRandom(word string) bool {
	breaks := 0
	for i := 1; i < len(word); i++ {
		before, char := rune(word[i-1]), rune(word[i])
		if unicode.IsLower(before) && unicode.IsUpper(char) ||
			startsWord(word[i-1:]) && startsWord(word[i:]) && unicode.IsDigit(before) != unicode.IsDigit(char) {
			breaks++
		}
	}
	return breaks >= max(4, len(word)/6)
}

func startsWord(text string) bool {
	char, _ := utf8.DecodeRuneInString(text)
	return unicode.IsLetter(char) || unicode.IsDigit(char)
}

// match returns the part of the text that the anchor, which is at that place in it, shows to be secret.
func (a anchor) match(s squeezed, at int) (found yamldoc.Span) {
	if a.offset == 0 && strings.HasPrefix(s.text[at:], a.text) {
		return yamldoc.Span{Start: at, End: at + len(a.text)}
	} else if !a.isLine && !a.isRandom {
		return found
	}
	before, length := 0, shortest
	for before < min(at, a.offset) && s.text[at-before-1] == a.text[a.offset-before-1] {
		before++
	}
	for at+length < len(s.text) && a.offset+length < len(a.text) && s.text[at+length] == a.text[a.offset+length] {
		length++
	}
	if a.isRandom && before+length >= shortestPiece {
		return yamldoc.Span{Start: at - before, End: at + length}
	}
	for ; a.isLine && length >= shortest; length-- {
		rest, isInsideWord := s.after(at+length), startsWord(a.text[length-1:]) && startsWord(a.text[length:])
		if length >= surestStart || strings.HasPrefix(rest, "...") ||
			!startsWord(rest) && (length >= longStart || length >= shortestStart && isInsideWord) {
			return yamldoc.Span{Start: at, End: at + length}
		}
	}
	return found
}

// find returns where known texts are, but for the parts to spare. They may overlap.
func (x *index) find(text string, spare func(part string) bool) (spans []yamldoc.Span) {
	if len(x.known) == 0 {
		return nil
	}
	// longestOverlap bounds the search inside a match, which keeps repetitive text linear.
	const longestOverlap = 64
	s := newSqueezed(text)
	for at, covered := 0, 0; at+shortest <= len(s.text); at++ {
		end := 0
		for _, a := range x.anchors[s.text[at:at+shortest]] {
			found := a.match(s, at)
			if found.End == 0 || spare(found.Of(s.text)) {
				continue
			}
			spans = append(spans, yamldoc.Span{Start: s.at[found.Start], End: s.at[found.End-1] + 1})
			end = max(end, found.End)
		}
		skipTo := end - longestOverlap
		if at < covered {
			// Another value may start just where the last one ended.
			skipTo = min(skipTo, covered-1)
		}
		at, covered = max(at, skipTo), max(covered, end)
	}
	return spans
}
