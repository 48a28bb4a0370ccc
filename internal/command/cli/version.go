package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of chartcheck, and of the Helm and Kubernetes inside it",
		Args:  argumentCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			helm3, err3 := render.New(3)
			helm4, err4 := render.New(4)
			if err := errors.Join(err3, err4); err != nil {
				return err
			}
			oldest, newest := sandbox.EmbeddedMinors()
			_, err := fmt.Fprintf(a.Stdout,
				"chartcheck %s\nHelm %s and %s\nKubernetes 1.%d to 1.%d built in; others with a stock kube-apiserver\n",
				a.Version, helm3.Version(), helm4.Version(), oldest, newest)
			return err
		},
	}
}
