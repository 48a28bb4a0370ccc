package trace

import (
	"cmp"
	"slices"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// replay follows one run of a template along its markers, with origins in the place of data. The
// markers say which branches ran, so it never has to decide a condition.
type replay struct {
	scopes []*scope
	// includes holds the latest output of each include command.
	includes map[*parse.CommandNode]*Output
	unparsed *Output
}

type scope struct {
	dot       *origin
	variables map[string]*origin
	// subject is the pipeline of the if, with or range that opened the scope.
	subject *origin
	// remaining leads to the elements that a range has yet to visit.
	remaining fieldpath.Path
	ranging   bool
}

func newReplay(dot *origin) *replay {
	root := &scope{dot: dot, variables: map[string]*origin{"$": dot}}
	return &replay{scopes: []*scope{root}, includes: map[*parse.CommandNode]*Output{}}
}

func (r *replay) innermost() *scope { return r.scopes[len(r.scopes)-1] }

func (r *replay) open(dot *origin) *scope {
	r.scopes = append(r.scopes, &scope{dot: dot, variables: map[string]*origin{}})
	return r.innermost()
}

// reach closes the scopes that ended before the site. It fails if no run could have got there.
func (r *replay) reach(s *site) bool {
	if s.depth >= len(r.scopes) {
		return false
	}
	r.scopes = r.scopes[:s.depth+1]
	return true
}

// step runs a site, and returns the origin of what an action printed.
func (r *replay) step(s *site) *origin {
	current := r.innermost()
	switch s.kind {
	case actionSite:
		return r.pipeline(s.pipe).clone()
	case branchSite:
		branch := r.open(current.dot)
		branch.subject = r.pipeline(s.pipe)
	case withSite:
		r.open(current.subject)
	case rangeSite:
		key, element := current.nextElement()
		r.open(element)
		if names := s.pipe.Decl; len(names) == 2 {
			r.bind(s.pipe, names[0], key)
			r.bind(s.pipe, names[1], element)
		} else if len(names) == 1 {
			r.bind(s.pipe, names[0], element)
		}
	}
	return nil
}

func (s *scope) nextElement() (key, element *origin) {
	if !s.ranging {
		s.ranging = true
		s.remaining, _ = s.subject.steps()
	}
	if len(s.remaining) == 0 {
		return nil, nil
	}
	step := s.remaining[0]
	s.remaining = s.remaining[1:]
	if step.IsIndex {
		return literal(step.Index), s.subject.child(step)
	}
	return literal(step.Key), s.subject.child(step)
}

func (r *replay) bind(pipe *parse.PipeNode, variable *parse.VariableNode, value *origin) {
	name, home := variable.Ident[0], r.innermost()
	if pipe.IsAssign {
		home = r.scopeOf(name)
	}
	home.variables[name] = value
}

func (r *replay) scopeOf(variable string) *scope {
	for _, s := range slices.Backward(r.scopes) {
		if _, declared := s.variables[variable]; declared {
			return s
		}
	}
	return r.innermost()
}

func (r *replay) pipeline(pipe *parse.PipeNode) *origin {
	result := r.commands(pipe.Cmds)
	for _, variable := range pipe.Decl {
		r.bind(pipe, variable, result)
	}
	return result
}

func (r *replay) commands(commands []*parse.CommandNode) *origin {
	var result *origin
	for i, command := range commands {
		switch function := functionOf(command); {
		case function == "include":
			result = nil
			if included := r.includes[command]; included != nil {
				result = &origin{kind: fromInclude, included: included}
			}
		case function != "":
			args := make([]*origin, 0, len(command.Args))
			for _, arg := range command.Args[1:] {
				args = append(args, r.operand(arg))
			}
			if i > 0 {
				args = append(args, result)
			}
			result = apply(function, args)
			if function == "fromYaml" && result.is(fromInclude) && result.included.wholeYAML() == nil {
				r.unparsed = cmp.Or(r.unparsed, result.included)
			}
		case i == 0 && len(command.Args) == 1:
			result = r.operand(command.Args[0])
		default:
			result = nil
		}
	}
	return result
}

// includeData returns what the include at the end of the commands was given as its dot.
func (r *replay) includeData(commands []*parse.CommandNode) *origin {
	if args := lastOf(commands).Args; len(args) > 2 {
		return r.operand(args[2])
	}
	return r.commands(commands[:len(commands)-1])
}

func (r *replay) operand(node parse.Node) *origin {
	switch node := node.(type) {
	case *parse.DotNode:
		return r.innermost().dot
	case *parse.FieldNode:
		return r.innermost().dot.follow(fieldpath.Keys(node.Ident...))
	case *parse.VariableNode:
		return r.scopeOf(node.Ident[0]).variables[node.Ident[0]].follow(fieldpath.Keys(node.Ident[1:]...))
	case *parse.ChainNode:
		return r.operand(node.Node).follow(fieldpath.Keys(node.Field...))
	case *parse.PipeNode:
		return r.pipeline(node)
	case *parse.IdentifierNode:
		return apply(node.Ident, nil)
	case *parse.StringNode:
		return literal(node.Text)
	case *parse.BoolNode:
		return literal(node.True)
	case *parse.NumberNode:
		if node.IsInt {
			return literal(int(node.Int64))
		}
	}
	return nil
}
