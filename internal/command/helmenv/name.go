package helmenv

import (
	"fmt"

	"helm.sh/helm/v3/pkg/action"
)

// Naming holds the flags that make up a release name.
type Naming struct {
	Generate bool
	Template string
}

// NameAndChart reads [RELEASE] CHART as Helm does, except that the name may be left out.
func (n Naming) NameAndChart(args []string) (release, chart string, err error) {
	if len(args) == 1 && n == (Naming{}) {
		return "", args[0], nil
	}
	install := action.Install{GenerateName: n.Generate, NameTemplate: n.Template}
	if release, chart, err = install.NameAndChart(args); err != nil {
		return "", "", fmt.Errorf("naming the release: %w", err)
	}
	return release, chart, nil
}
