package reads

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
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
		case *parse.TextNode:
			if text := string(bytes.TrimSpace(node.Text)); text != "" && text != "false" {
				w.prints.Parts = append(w.prints.Parts, w.local)
			}
		case *parse.ActionNode:
			if result := w.pipe(node.Pipe, s); len(node.Pipe.Decl) == 0 {
				result.readWhole()
				w.prints.Parts = append(w.prints.Parts, joined(All, w.local, result.truth()))
			}
		case *parse.TemplateNode:
			result := w.include(value{text: node.Name}, w.pipe(node.Pipe, s))
			w.prints.Parts = append(w.prints.Parts, joined(All, w.local, result.truth()))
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
	w.under(result.truth(), func() { w.list(node.List, body) })
	if node.ElseList != nil {
		w.under(joined(Not, result.truth()), func() { w.list(node.ElseList, s) })
	}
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
			held.text, held.condition = "", joined(Any, held.truth(), joined(All, w.local, result.truth()))
		} else {
			s.variables[variable.Ident[0]] = new(result)
		}
	}
	return result
}

func (w *walker) command(command *parse.CommandNode, piped []value, s scope) value {
	function, isFunction := command.Args[0].(*parse.IdentifierNode)
	arguments := append(w.arguments(cmp.Or(function, &parse.IdentifierNode{}).Ident, command.Args[1:], s), piped...)
	if !isFunction {
		union(arguments...).readWhole()
		return w.note(w.operand(command.Args[0], s))
	}
	result := w.apply(function.Ident, arguments, len(command.Args) > 1 && isFresh(command.Args[1]))
	if len(arguments) > 0 {
		result.condition = cmp.Or(truthOf(function.Ident, arguments), result.condition)
	}
	if slices.Contains([]string{"index", "get", "dig"}, function.Ident) {
		w.note(result)
	}
	return result
}

// arguments reads each of "and" and "or" on the condition that the others leave the result to it.
func (w *walker) arguments(function string, nodes []parse.Node, s scope) []value {
	arguments, others := make([]value, len(nodes)), make([]*Condition, len(nodes))
	for i, node := range nodes {
		read := func() { arguments[i] = w.note(w.operand(node, s)) }
		if function != "and" && function != "or" {
			read()
			continue
		}
		others[i] = joined(All)
		w.under(others[i], read)
	}
	for i, condition := range others {
		for j := 0; condition != nil && j < len(arguments); j++ {
			if j != i && function == "and" {
				condition.Parts = append(condition.Parts, arguments[j].truth())
			} else if j != i {
				condition.Parts = append(condition.Parts, joined(Not, arguments[j].truth()))
			}
		}
	}
	return arguments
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
	case *parse.BoolNode:
		if node.True {
			return value{text: "true", condition: joined(All)}
		}
		return value{text: "false", condition: joined(Any)}
	case *parse.NumberNode:
		return value{text: node.Text}
	}
	return value{}
}
