package reads

import (
	"cmp"
	"maps"
	"text/template/parse"
)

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
