package rules

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func invalidManifest() rule {
	return rule{eachStep: checkInvalidManifest, Rule: finding.Rule{
		Name:    "invalid-manifest",
		Summary: "A document is not a Kubernetes object that Helm can read.",
		Meaning: `It is not YAML, lacks a kind or an apiVersion, or is a file in crds/ with no object in it.
Files in crds/ are not templates: Helm sends them as they are.`,
		Fix: `Mend the document. Move a CRD that needs template syntax to templates/.`,
	}}
}

func checkInvalidManifest(d *deploy, step *gate.Step) []Draft {
	if step.Err != nil && step.Stated.GetName() == "" && strings.Contains(step.Err.Error(), "name may not be empty") {
		at := fieldpath.Keys("metadata", "generateName")
		if step.Stated.GetGenerateName() == "" {
			at = fieldpath.Keys("metadata", "name")
		}
		return []Draft{about(finding.Error, step.Object, at, "it has no name").detail(step.Err).
			hint("Helm needs metadata.name here; put .Release.Revision or randAlphaNum in it to get a new one each time")}
	}
	if step.Verb == render.VerbAdopt && len(step.Faults) == 0 && !errors.As(step.Err, new(*render.OwnershipError)) {
		return []Draft{about(finding.Error, step.Object, fieldpath.Keys("metadata", "name"), "%s", firstLine(step.Err.Error())).detail(step.Err)}
	}
	if step.Verb != render.VerbBuild || step.Phase == render.PhaseStored || isUnknownKind(step) {
		return nil
	}
	if drafts := mistypedMetadata(step); len(drafts) > 0 {
		return drafts
	}
	if drafts := clientSideFaults(d, step); len(drafts) > 0 {
		return drafts
	}
	cause := strings.NewReplacer(`error validating "": `, "", "error validating data: ", "", "error parsing : ", "").Replace(firstLine(step.Err.Error()))
	cause, _, _ = strings.Cut(cause, " is missing in '")
	if step.Phase != render.PhaseCRDs {
		return []Draft{about(finding.Error, step.Object, nil, "%s", cause).detail(step.Err)}
	}
	_, file, _ := strings.Cut(step.Template, "/")
	draft := about(finding.Error, step.Object, nil, "Helm cannot read %s: %s", file, cause).detail(step.Err)
	switch {
	case step.Text == "":
		draft.Message = "Helm cannot install " + file + ": it holds no object"
		draft = draft.hint("remove the file, or give it another extension than .yaml, .yml or .json")
	case strings.Contains(step.Text, "{{"):
		draft.HelmError = fmt.Sprintf("failed to install CRD %s: %s", file, step.Err)
		draft = draft.hint("files in crds/ are not rendered; remove the template syntax, or move the file to templates/")
	}
	return []Draft{draft}
}

// mistypedMetadata finds the fields, such as a number as a label, that keep the client from decoding an object.
func mistypedMetadata(step *gate.Step) (drafts []Draft) {
	if !strings.Contains(step.Err.Error(), "unable to decode") {
		return nil
	}
	for _, mistype := range fields.Mistyped(step.Stated) {
		draft := about(finding.Error, step.Object, mistype.Path, "%s %s", mistype.Path, mistype.Problem).detail(step.Err)
		if draft.Rule = invalidObject().Name; strings.HasPrefix(mistype.Problem, "must be a string") {
			draft = draft.hint("put it in quotes; in a template, end the pipeline with | quote")
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

var clientSideUnknown = regexp.MustCompile(`^unknown field "([^"]+)"`)

// clientSideFaults splits what the client finds itself where the server is older than 1.25.
func clientSideFaults(d *deploy, step *gate.Step) (drafts []Draft) {
	if step.Stated.IsList() {
		return nil // the text does not say which item it means
	}
	for _, text := range strings.Split(strings.TrimSuffix(step.Err.Error(), "]"), "ValidationError(")[1:] {
		where, problem, _ := strings.Cut(strings.TrimSuffix(text, ", "), "): ")
		_, field, _ := strings.Cut(where, ".")
		path := fieldpath.Resolve(step.Stated.Object, field)
		draft := about(finding.Error, step.Object, path, "%s: %s", where, problem)
		draft.Rule = invalidObject().Name
		if unknown := clientSideUnknown.FindStringSubmatch(problem); unknown != nil {
			path = path.Child(unknown[1])
			draft = d.suggestField(step, path, about(finding.Error, step.Object, path, "%s is not a field of %s", path, step.Stated.GetKind()))
			draft.Rule = unknownField().Name
		}
		drafts = append(drafts, draft.detail(step.Err))
	}
	return drafts
}
