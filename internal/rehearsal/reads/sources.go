package reads

import (
	"bytes"
	"cmp"
	"path"
	"strings"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

func (w *walker) addChart(chart *render.Part, folder string, top *Key, enabled *Condition) {
	for _, file := range chart.Templates {
		tree, err := w.parse(path.Join(folder, file.Name), string(file.Data))
		if w.isLost = w.isLost || err != nil; err == nil && !strings.HasPrefix(path.Base(file.Name), "_") {
			w.roots = append(w.roots, root{tree, top, joined(All, enabled, &Condition{Test: Runs, Text: tree.Name})})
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
			w.addChart(subchart, path.Join(folder, "charts", name), top.child(name),
				joined(All, enabled, enabling(chart, name, top, enabled)))
		}
	}
	addHelmsOwn(chart, top)
}

// enabling is the condition of a subchart, given that of its parent.
func enabling(chart *render.Part, name string, top *Key, parent *Condition) *Condition {
	first, tagged, root := joined(FirstSet), joined(Tagged), top
	for root.parent != nil {
		root = root.parent
	}
	test := func(key *Key) *Condition {
		key.When = append(key.When, parent)
		return &Condition{Test: IsTrue, Key: key}
	}
	for _, dependency := range chart.Dependencies {
		if cmp.Or(dependency.Alias, dependency.Name) != name {
			continue
		}
		for _, condition := range dependency.Conditions() {
			first.Parts = append(first.Parts, test(top.follow(condition)))
		}
		for _, tag := range dependency.Tags {
			tagged.Parts = append(tagged.Parts, test(root.child("tags").child(tag)))
		}
	}
	first.Parts = append(first.Parts, tagged)
	return first
}

// addHelmsOwn is for the tags, and the values that are imported from one.
func addHelmsOwn(chart *render.Part, top *Key) {
	for _, dependency := range chart.Dependencies {
		top.child("tags").readWhole()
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
