package refusal

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// statuses finds the server's answers inside an error. Helm joins the errors of several objects,
// so those that name the object win.
func statuses(err error, object *unstructured.Unstructured) []metav1.Status {
	all := unwrap(err)
	if len(all) == 0 {
		for _, text := range helmSeparator.Split(err.Error(), -1) {
			if status, found := parseStatus(strings.TrimSpace(text)); found {
				all = append(all, status)
			}
		}
	}
	own := slices.DeleteFunc(slices.Clone(all), func(status metav1.Status) bool {
		return status.Details == nil || status.Details.Name != object.GetName() ||
			status.Reason == metav1.StatusReasonInvalid && isKindName(status.Details.Kind) && status.Details.Kind != object.GetKind()
	})
	if len(own) > 0 {
		return own
	}
	return all
}

// isKindName tells a kind from a resource, since the server puts either in a status.
func isKindName(name string) bool {
	return name != strings.ToLower(name)
}

func unwrap(err error) (found []metav1.Status) {
	var inner []error
	switch err := err.(type) { //nolint:errorlint // Every branch of the tree counts, not only the first.
	case apierrors.APIStatus:
		return []metav1.Status{err.Status()}
	case interface{ WrappedErrors() []error }:
		inner = err.WrappedErrors()
	case interface{ Errors() []error }:
		inner = err.Errors()
	case interface{ Unwrap() []error }:
		inner = err.Unwrap()
	case interface{ Unwrap() error }:
		inner = []error{err.Unwrap()}
	}
	for _, err := range inner {
		found = append(found, unwrap(err)...)
	}
	return found
}

var (
	helmSeparator = regexp.MustCompile(`\n\t\* | && cannot patch `)
	invalidText   = regexp.MustCompile(`(?s)(\w*)[\w.-]* "([^"]*)" is invalid: (.*)`)
	causeStart    = regexp.MustCompile(`(?:^|, )((?:[^\s"\[]|\[[^\]]*\])+): (` + causeLabels + `)`)
	forbiddenText = regexp.MustCompile(`(?s)[\w.-]+(?: "([^"]*)")? is forbidden: .*`)
	existsText    = regexp.MustCompile(`[\w.-]+ "([^"]*)" already exists`)
	otherText     = regexp.MustCompile(`(?s)(?:namespaces "[^"]*" not found|` + applyFailed + `|` + typedPatchFailed +
		`|` + undecodable.String() + `|` + sizeLimit.String() + `).*`)
)

// parseStatus rebuilds an answer that Helm has flattened into text, as it does for failed patches.
func parseStatus(text string) (metav1.Status, bool) {
	if match := invalidText.FindStringSubmatch(text); match != nil {
		details := &metav1.StatusDetails{Kind: match[1], Name: match[2], Causes: parseCauses(match[3])}
		return metav1.Status{Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: match[3], Details: details}, true
	}
	if match := forbiddenText.FindStringSubmatch(text); match != nil {
		return metav1.Status{Message: match[0], Details: &metav1.StatusDetails{Name: match[1]}}, true
	}
	if match := existsText.FindStringSubmatch(text); match != nil {
		return metav1.Status{Reason: metav1.StatusReasonAlreadyExists, Message: match[0], Details: &metav1.StatusDetails{Name: match[1]}}, true
	}
	message := otherText.FindString(text)
	return metav1.Status{Message: message}, message != ""
}

func parseCauses(text string) (causes []metav1.StatusCause) {
	if strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "[]: ") {
		text = strings.TrimSuffix(text[1:], "]")
	}
	starts := causeStart.FindAllStringSubmatchIndex(text, -1)
	for i, start := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		causes = append(causes, metav1.StatusCause{Field: text[start[2]:start[3]], Message: text[start[4]:end]})
	}
	return causes
}
