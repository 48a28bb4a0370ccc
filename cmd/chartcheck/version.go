package main

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// version is set by a release build, with -ldflags "-X main.version=...".
var version string

func ownVersion() string {
	if version != "" {
		return version
	}
	if build, found := debug.ReadBuildInfo(); found && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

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
			_, err := fmt.Fprintf(a.stdout, "chartcheck %s\nHelm %s and %s\nKubernetes 1.%d to 1.%d built in; others with a stock kube-apiserver\n",
				ownVersion(), helm3.Version(), helm4.Version(), oldest, newest)
			return err
		},
	}
}
