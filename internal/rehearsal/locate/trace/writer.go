package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// writer prints the twins of one file's templates.
type writer struct {
	program          *Program
	template, source string
	actions          []Action
	out              strings.Builder
}

func (w *writer) printf(format string, args ...any) {
	fmt.Fprintf(&w.out, format, args...)
}

func (w *writer) add(s site, span yamldoc.Span) int {
	s.Location = Location{Template: w.template, Source: w.source, Span: span}
	w.program.sites = append(w.program.sites, &s)
	return len(w.program.sites) - 1
}

func (w *writer) marker(s site, node parse.Node) string {
	span, _ := ActionAt(w.actions, int(node.Position()))
	if text, isText := node.(*parse.TextNode); isText {
		span = yamldoc.Span{Start: int(text.Pos), End: int(text.Pos) + len(text.Text)}
	}
	return markOpen + strconv.Itoa(w.add(s, span)) + markClose
}

func (w *writer) list(list *parse.ListNode, depth int) {
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			w.text(node, depth)
		case *parse.ActionNode:
			w.action(node, node.Pipe, depth)
		case *parse.TemplateNode:
			w.action(node, asInclude(node), depth)
		case *parse.IfNode:
			w.branch("if", &node.BranchNode, depth)
		case *parse.WithNode:
			w.branch("with", &node.BranchNode, depth)
		case *parse.RangeNode:
			w.branch("range", &node.BranchNode, depth)
		default:
			w.printf("%s", node)
		}
	}
}

func (w *writer) text(node *parse.TextNode, depth int) {
	// With the trim markers gone, a brace at the end would run into the next action's.
	text := strings.TrimRight(string(node.Text), "{")
	w.printf("%s%s", w.marker(site{kind: textSite, depth: depth}, node), text)
	if braces := node.Text[len(text):]; len(braces) > 0 {
		w.printf("{{%q}}", braces)
	}
}

func (w *writer) action(node parse.Node, pipe *parse.PipeNode, depth int) {
	code := w.pipeline(pipe, depth, true)
	w.printf("%s{{%s}}", w.marker(site{kind: actionSite, depth: depth, pipe: pipe}, node), code)
}

func (w *writer) branch(keyword string, node *parse.BranchNode, depth int) {
	code := w.pipeline(node.Pipe, depth, keyword != "if")
	w.printf("%s{{%s %s}}", w.marker(site{kind: branchSite, depth: depth, pipe: node.Pipe}, node), keyword, code)
	if keyword == "if" {
		w.list(node.List, depth+1)
	} else {
		body := site{kind: withSite, depth: depth + 1, pipe: node.Pipe}
		if keyword == "range" {
			body.kind = rangeSite
		}
		w.printf("%s", w.marker(body, node))
		w.list(node.List, depth+2)
	}
	if node.ElseList != nil {
		w.printf("{{else}}")
		w.list(node.ElseList, depth+1)
	}
	w.printf("{{end}}")
}

// asInclude turns {{template "name" pipeline}} into the include that prints the same.
func asInclude(node *parse.TemplateNode) *parse.PipeNode {
	var data parse.Node = &parse.NilNode{}
	if node.Pipe != nil {
		data = node.Pipe
	}
	name := &parse.StringNode{Quoted: strconv.Quote(node.Name), Text: node.Name}
	call := &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier("include"), name, data}}
	return &parse.PipeNode{Cmds: []*parse.CommandNode{call}}
}

// pipeline returns a pipeline's code. With follow, it first writes the asides of its includes.
func (w *writer) pipeline(pipe *parse.PipeNode, depth int, follow bool) string {
	follow = follow && !w.program.OpaqueIncludes
	var stages []string
	for i, command := range pipe.Cmds {
		function := functionOf(command)
		// The arguments of "and" and "or" may never run, so they cannot be moved to the front.
		words := w.words(command, depth, follow && function != "and" && function != "or")
		switch {
		case function == "include" && follow && len(words) > 1:
			words[1] = fmt.Sprintf("(print %q %s)", twinPrefix, words[1])
			call := strings.Join(append(stages, strings.Join(words, " ")), " | ")
			stages, words = nil, []string{w.aside(call, pipe.Cmds[:i+1], depth)}
		case function == "fail", function == "required":
			tag := `print "` + w.marker(site{kind: failureSite}, command) + `"`
			if len(words) > 1 {
				words[1] = "(" + tag + " " + words[1] + ")"
			} else {
				stages = append(stages, tag)
			}
		}
		stages = append(stages, strings.Join(words, " "))
	}
	declaration := parse.PipeNode{Decl: pipe.Decl, IsAssign: pipe.IsAssign}
	return declaration.String() + strings.Join(stages, " | ")
}

// aside runs a traced include, writes its text aside, and returns code for the text without markers.
func (w *writer) aside(call string, commands []*parse.CommandNode, depth int) string {
	pipe := &parse.PipeNode{Cmds: slices.Clone(commands)}
	number := w.add(site{kind: includeSite, depth: depth, pipe: pipe}, yamldoc.Span{})
	variable := "$chartcheck" + strconv.Itoa(number)
	w.printf(`{{%s := %s}}%s%d:{{replace "%s" "%s" %s}}%s`,
		variable, call, markOpen, number, markClose, markNested, variable, markClose)
	return stripped(variable)
}

func (w *writer) words(command *parse.CommandNode, depth int, follow bool) []string {
	words := make([]string, len(command.Args))
	for i, arg := range command.Args {
		fields := ""
		if chain, isChain := arg.(*parse.ChainNode); isChain {
			arg, fields = chain.Node, "."+strings.Join(chain.Field, ".")
		}
		if pipe, isPipe := arg.(*parse.PipeNode); isPipe {
			words[i] = "(" + w.pipeline(pipe, depth, follow) + ")" + fields
		} else {
			words[i] = arg.String() + fields
		}
	}
	return words
}

func functionOf(command *parse.CommandNode) string {
	if identifier, isFunction := command.Args[0].(*parse.IdentifierNode); isFunction {
		return identifier.Ident
	}
	return ""
}
