package reads

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// These bound the work on helpers that call themselves.
const (
	deepestCall = 24
	mostSteps   = 500_000
)

// walker runs templates on values that stand for all that they may be, and takes every branch.
type walker struct {
	// named are the files and what they define. A name may be defined by several charts.
	named map[string][]*parse.Tree
	roots []root
	// loose are the texts that tpl may be given, and parsed those of them that it has been so far.
	loose  []string
	parsed map[string]*parse.Tree
	called map[call]bool

	depth, steps int
	// isLost says that a template does not parse.
	isLost bool
}

// root is a file that Helm runs, with its chart's values.
type root struct {
	tree *parse.Tree
	top  *Key
}

type call struct {
	tree     *parse.Tree
	argument string
}

func newWalker() *walker {
	return &walker{named: map[string][]*parse.Tree{}, parsed: map[string]*parse.Tree{}, called: map[call]bool{}}
}

func (w *walker) addChart(chart *render.Part, folder string, top *Key) {
	for _, file := range chart.Templates {
		tree, err := w.parse(path.Join(folder, file.Name), string(file.Data))
		if w.isLost = w.isLost || err != nil; err == nil && !strings.HasPrefix(path.Base(file.Name), "_") {
			w.roots = append(w.roots, root{tree, top})
		}
	}
	for _, file := range chart.Files {
		if bytes.Contains(file.Data, []byte("{{")) && path.Base(file.Name) != "README.md" {
			w.loose = append(w.loose, string(file.Data))
		}
	}
	w.addLoose(chart.Defaults)
	for name, subcharts := range chart.Named() {
		top.child(name).parent = top
		for _, subchart := range subcharts {
			w.addChart(subchart, path.Join(folder, "charts", name), top.child(name))
		}
	}
	addHelmsOwn(chart, top)
}

// addHelmsOwn is for the values that choose the subcharts, and those that are imported from one.
func addHelmsOwn(chart *render.Part, top *Key) {
	for _, dependency := range chart.Dependencies {
		top.child("tags").readWhole()
		for _, condition := range strings.FieldsFunc(dependency.Condition, func(r rune) bool { return r == ',' }) {
			top.follow(condition)
		}
		subchart := top.child(cmp.Or(dependency.Alias, dependency.Name))
		for _, imported := range dependency.ImportValues {
			source, _ := fieldpath.Keys("child").Get(imported)
			from, _ := source.(string)
			subchart.follow(cmp.Or(from, "exports")).readWhole()
		}
	}
}

func (w *walker) addLoose(values map[string]any) {
	fieldpath.Walk(values, func(at fieldpath.Path, value any) bool {
		text, _ := value.(string)
		// A map may be run whole, after toYaml.
		if len(at) > 0 && strings.Contains(at[len(at)-1].Key, "{{") {
			w.loose = append(w.loose, at[len(at)-1].Key)
		}
		if strings.Contains(text, "{{") {
			w.loose = append(w.loose, text)
		}
		return true
	})
}

func (w *walker) parse(name, source string) (*parse.Tree, error) {
	tree, defined := parse.New(name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(source, "", "", defined)
	for name, each := range defined {
		w.named[name] = append(w.named[name], each)
	}
	return tree, err
}

// run is false if it could not follow the templates to their end.
func (w *walker) run() bool {
	for _, each := range w.roots {
		w.call(each.tree, value{tops: []*Key{each.top}})
	}
	return !w.isLost && w.steps < mostSteps
}

func (w *walker) call(tree *parse.Tree, argument value) {
	var description strings.Builder
	if w.depth == deepestCall || !argument.describe(&description) {
		argument.readWhole()
	} else if key := (call{tree, description.String()}); !w.called[key] {
		w.called[key] = true
		w.depth++
		w.list(tree.Root, scope{dot: argument, variables: map[string]*value{"$": &argument}})
		w.depth--
	}
}

// include calls each template that the name may be that of.
func (w *walker) include(name, argument value) {
	names := []string{name.text}
	if !name.isConstant() {
		literal := regexp.QuoteMeta(strings.ToValidUTF8(name.pattern(), anyText))
		fits := regexp.MustCompile("^" + strings.ReplaceAll(literal, anyText, ".*") + "$")
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(w.named)), func(n string) bool {
			return !fits.MatchString(n)
		})
	}
	for _, each := range names {
		for _, tree := range w.named[each] {
			w.call(tree, argument)
		}
	}
}

// tpl runs every text of the chart and its values that has an action, as any may be the one.
func (w *walker) tpl(text, argument value) {
	texts := w.loose
	if text.isConstant() {
		texts = []string{text.text}
	} else if strings.Contains(text.text, "{{") {
		// The template makes up an action of its own.
		argument.readWhole()
	}
	for _, each := range texts {
		if _, isParsed := w.parsed[each]; !isParsed {
			// What does not parse is some other program's template, or fails in Helm too.
			w.parsed[each], _ = w.parse("", each)
		}
		w.call(w.parsed[each], argument)
	}
}

type scope struct {
	dot       value
	variables map[string]*value
}

func (s scope) inner() scope {
	return scope{s.dot, maps.Clone(s.variables)}
}

func (w *walker) list(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		if w.steps++; w.steps >= mostSteps {
			return
		}
		switch node := node.(type) {
		case *parse.ActionNode:
			if result := w.pipe(node.Pipe, s); len(node.Pipe.Decl) == 0 {
				result.readWhole()
			}
		case *parse.TemplateNode:
			w.include(value{text: node.Name}, w.pipe(node.Pipe, s))
		case *parse.IfNode:
			w.branch(&node.BranchNode, s.inner())
		case *parse.WithNode:
			w.branch(&node.BranchNode, s.inner())
		case *parse.RangeNode:
			w.branch(&node.BranchNode, s.inner())
		}
	}
}

func (w *walker) branch(node *parse.BranchNode, s scope) {
	result, body := w.pipe(node.Pipe, s), s.inner()
	switch node.NodeType {
	case parse.NodeWith:
		body.dot = result
	case parse.NodeRange:
		body.dot = result.element()
		for i, variable := range node.Pipe.Decl {
			if body.variables[variable.Ident[0]] = (&value{}); i == len(node.Pipe.Decl)-1 {
				body.variables[variable.Ident[0]] = new(body.dot)
			}
		}
	}
	w.list(node.List, body)
	w.list(node.ElseList, s)
}

func (w *walker) pipe(pipe *parse.PipeNode, s scope) (result value) {
	if pipe == nil {
		return result
	}
	var piped []value
	for _, command := range pipe.Cmds {
		result = w.command(command, piped, s)
		piped = []value{result}
	}
	for _, variable := range pipe.Decl {
		if held := s.variables[variable.Ident[0]]; pipe.IsAssign && held != nil {
			// A loop may have read the variable before.
			result.readWhole()
			held.text = ""
		} else {
			s.variables[variable.Ident[0]] = new(result)
		}
	}
	return result
}

func (w *walker) command(command *parse.CommandNode, piped []value, s scope) value {
	var arguments []value
	for _, node := range command.Args[1:] {
		arguments = append(arguments, w.operand(node, s))
	}
	arguments = append(arguments, piped...)
	if function, isFunction := command.Args[0].(*parse.IdentifierNode); isFunction {
		return w.apply(function.Ident, arguments, len(command.Args) > 1 && isFresh(command.Args[1]))
	}
	union(arguments...).readWhole()
	return w.operand(command.Args[0], s)
}

func (w *walker) operand(node parse.Node, s scope) value {
	switch node := node.(type) {
	case *parse.DotNode:
		return s.dot
	case *parse.FieldNode:
		return s.dot.fields(node.Ident)
	case *parse.VariableNode:
		return cmp.Or(s.variables[node.Ident[0]], &value{}).fields(node.Ident[1:])
	case *parse.ChainNode:
		return w.operand(node.Node, s).fields(node.Field)
	case *parse.PipeNode:
		return w.pipe(node, s)
	case *parse.StringNode:
		return value{text: node.Text}
	case *parse.NumberNode:
		return value{text: node.Text}
	}
	return value{}
}
