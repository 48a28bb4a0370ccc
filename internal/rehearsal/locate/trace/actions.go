package trace

import (
	"bytes"
	"regexp"
	"sort"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Action is one {{ ... }} of a template. Go's parser records where its nodes begin, but not this.
type Action struct {
	yamldoc.Span
	// Strings are the action's string literals and comments, without their delimiters.
	Strings []yamldoc.Span
}

// Actions returns the actions of a source, which need not parse.
func Actions(source string) []Action {
	var actions []Action
	for offset := 0; ; {
		distance := strings.Index(source[offset:], "{{")
		if distance < 0 {
			return actions
		}
		action := scanAction(source, offset+distance)
		actions, offset = append(actions, action), action.End
	}
}

// ActionAt returns the action that holds the offset.
func ActionAt(actions []Action, offset int) (yamldoc.Span, bool) {
	i := sort.Search(len(actions), func(i int) bool { return actions[i].End > offset })
	if i == len(actions) || actions[i].Start > offset {
		return yamldoc.Span{Start: offset, End: offset}, false
	}
	return actions[i].Span, true
}

func scanAction(source string, start int) Action {
	action := Action{Span: yamldoc.Span{Start: start, End: len(source)}}
	for i := start + len("{{"); i < len(source); i++ {
		var closer string
		switch rest := source[i:]; {
		case strings.HasPrefix(rest, "}}"):
			action.End = i + len("}}")
			return action
		case strings.HasPrefix(rest, "/*"):
			closer = "*/"
		case strings.ContainsAny(rest[:1], "\"'`"):
			closer = rest[:1]
		default:
			continue
		}
		literal := scanLiteral(source, i+len(closer), closer)
		action.Strings = append(action.Strings, literal)
		i = literal.End + len(closer) - 1
	}
	return action
}

func scanLiteral(source string, start int, closer string) yamldoc.Span {
	escapes := closer == `"` || closer == "'"
	end := start
	for end < len(source) && !strings.HasPrefix(source[end:], closer) {
		if escapes && source[end] == '\\' {
			end++
		}
		end++
	}
	return yamldoc.Span{Start: start, End: min(end, len(source))}
}

var definition = regexp.MustCompile(`\{\{-?\s*(define|block)\s`)

// Defines reports whether a source has a named template, which other files may need.
func Defines(source []byte) bool {
	return (bytes.Contains(source, []byte("define")) || bytes.Contains(source, []byte("block"))) &&
		definition.Match(source)
}
