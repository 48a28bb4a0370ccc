package trace

import (
	"testing"
	"text/template/parse"
)

func parses(source string) error {
	parser := parse.New("x")
	parser.Mode = parse.SkipFuncCheck
	_, err := parser.Parse(source, "", "", map[string]*parse.Tree{})
	return err
}

func FuzzRewrite(f *testing.F) {
	f.Add(`{ {{- range $k, $v := .a }}{{ break }}{{ else }}{{ (include "a" .).b | fail }}{{ end }}`)
	f.Add("{{ define `a` }}{{/* }} */}}{{ end }}" +
		"{{ block \"b\" '\\'' }}{{ with $x := 1 }}{{ else with 2 }}{{ end }}{{ end }}")
	f.Fuzz(func(t *testing.T, source string) {
		for _, action := range Actions(source) {
			_ = action.Of(source)
		}
		if parses(source) != nil {
			return
		}
		if err := parses(string(new(Program).Rewrite("x", []byte(source)))); err != nil {
			t.Errorf("the rewritten template does not parse: %v", err)
		}
	})
}

// FuzzRead matters because a chart can print markers of its own.
func FuzzRead(f *testing.F) {
	f.Add("\ufdd00\ufdd1a: \ufdd01:\ufdd00\ufdd2b\ufdd1\ufdd02\ufdd1b")
	f.Fuzz(func(_ *testing.T, marked string) {
		var program Program
		program.Rewrite("x", []byte(`a: {{ include "h" . }}`+
			`{{ range $k, $v := .Values }}{{ with $v }}{{ merge . $v }}{{ end }}{{ end }}`))
		out, err := program.Read(marked, map[string]any{"a": 1}, nil)
		if err != nil || out.wholeYAML() == nil {
			return
		}
		entry, _ := out.wholeYAML().Find(nil)
		out.Explain(entry)
	})
}
