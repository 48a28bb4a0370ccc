// Package unrendered finds the objects that templates give only on a cluster with more CRDs.
package unrendered

import (
	"bytes"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/render"
)

const mostAlone = 6

var (
	// question matches a call of Has, or of has, with its argument if that is written out.
	question = regexp.MustCompile(`(?:\.Has|\bhas)\s+"([^"]+)"|\.Has\b`)
	negation = regexp.MustCompile(`\bnot\s*\(?[^)}]*\.Has\b`)
)

// Questions are the custom APIs that a chart's templates ask for in vain.
type Questions struct {
	run *render.Run
	// asked is by template. isShared says that a helper asks, so that any template may.
	asked    map[string][]string
	isShared bool
	// isNegated says that some answer is wanted to be no.
	isNegated bool
	// helpers are the files with named templates.
	helpers sets.Set[string]
}

// Of takes the APIs as .Capabilities spells them.
func Of(run *render.Run, served []string) Questions {
	q := Questions{run: run, asked: map[string][]string{}, helpers: sets.New[string]()}
	for _, file := range run.Sources {
		if apis := unanswered(file.Data, served); len(apis) > 0 {
			q.asked[file.Name], q.isNegated = apis, q.isNegated || negation.Match(file.Data)
		}
	}
	for _, file := range run.Sources {
		if len(q.asked) > 0 && trace.Defines(file.Data) {
			q.helpers.Insert(file.Name)
			q.isShared = q.isShared || q.asked[file.Name] != nil
		}
	}
	return q
}

// Among keeps the questions that these templates may ask. With nil it keeps all.
func (q Questions) Among(templates sets.Set[string]) Questions {
	if templates != nil && !q.isShared {
		q.asked = maps.Clone(q.asked)
		maps.DeleteFunc(q.asked, func(name string, _ []string) bool { return !templates.Has(name) })
	}
	return q
}

// Find renders as if each answer were yes, and sets that against the real files. With nil it renders those too.
// Where one yes may rule out another object, it also answers each question alone.
func (q Questions) Find(
	ctx context.Context, how render.Alteration, real map[string]string,
) (all []evidence.Unrendered) {
	if len(q.asked) == 0 {
		return nil
	}
	few, err := q.narrowed(how), error(nil)
	if real == nil {
		real, err = q.run.RenderAltered(ctx, few)
	}
	apis := sets.New(slices.Concat(slices.Collect(maps.Values(q.asked))...)...).Delete("")
	compare := func(granted []string, isGenerous bool) error {
		few.APIs, few.Generous = granted, isGenerous
		files, err := q.run.RenderAltered(ctx, few)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			for _, more := range surplus(name, files[name], real[name], q.asked[name]) {
				isSame := func(known evidence.Unrendered) bool { return known.Object == more.Object }
				if !slices.ContainsFunc(all, isSame) {
					all = append(all, more)
				}
			}
		}
		return err
	}
	if err == nil {
		err = compare(sets.List(apis), true)
	}
	if err != nil && !q.isShared {
		// A template may include another by its file's name.
		q.isShared = true
		return q.Find(ctx, how, nil)
	}
	for _, api := range sets.List(apis)[:min(len(apis), mostAlone)] {
		if err != nil || q.isNegated && len(apis) > 1 {
			_ = compare([]string{api}, false) // The chart may refuse this cluster.
		}
	}
	return all
}

// narrowed leaves out the templates that ask nothing.
func (q Questions) narrowed(how render.Alteration) render.Alteration {
	rewrite := how.Rewrite
	how.Rewrite = func(name string, source []byte) []byte {
		if !q.isShared && q.asked[name] == nil && !q.helpers.Has(name) {
			return nil
		} else if rewrite != nil {
			return rewrite(name, source)
		}
		return source
	}
	return how
}

// unanswered lists the custom APIs that a template asks for in vain, with "" for one that it works out.
func unanswered(source []byte, served []string) (asked []string) {
	if !bytes.Contains(source, []byte("APIVersions")) {
		return nil
	}
	for _, match := range question.FindAllSubmatch(source, -1) {
		if api := string(match[1]); api == "" || render.IsCustomAPI(api) && !slices.Contains(served, api) {
			asked = append(asked, api)
		}
	}
	return asked
}

// surplus counts objects by their kind, as a name may be random.
func surplus(template, generous, real string, asked []string) (more []evidence.Unrendered) {
	if generous == real || path.Base(template) == "NOTES.txt" {
		return nil
	}
	rendered := map[schema.GroupKind]int{}
	for _, object := range yamldoc.Objects(real) {
		rendered[object.GroupVersionKind().GroupKind()]++
	}
	for _, object := range yamldoc.Objects(generous) {
		kind := object.GroupVersionKind().GroupKind()
		if rendered[kind]--; rendered[kind] >= 0 {
			continue
		}
		api := object.GetAPIVersion()
		if !render.IsCustomAPI(api) {
			api = strings.Join(sets.List(sets.New(asked...).Delete("")), " or ")
		}
		more = append(more, evidence.Unrendered{Object: evidence.Identify(object), Template: template, API: api})
	}
	return more
}
