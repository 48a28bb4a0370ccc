package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/dryrun"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/plan/request"
)

type dryrunFlags struct {
	rehearsalFlags
	naming helmenv.Naming
	from   request.From
	watch  bool
}

func (a *app) dryrunCommand() *cobra.Command {
	flags := &dryrunFlags{}
	cmd := &cobra.Command{
		Use:   "dryrun [RELEASE] CHART",
		Short: "Rehearse an install, or an upgrade where the release exists",
		Long: `Say what "helm upgrade --install" would do. chartcheck reads the target, copies what
matters into a throwaway kube-apiserver, runs the real Helm there, and reports each
fault with its template line. The target is never written to.

CHART is a folder, an archive, repo/name, a URL or an oci:// reference. RELEASE
defaults to the chart's name. The target is the first in chartcheck.yaml, else the
current kubeconfig context, else a blank cluster. Every flag of "helm install" and
"helm upgrade" is taken; those that cannot change the verdict are not listed.`,
		Example: `  # On the current context, with the flags of your deploy command
  chartcheck dryrun shop ./chart -n retail -f prod.yaml --atomic

  # With no cluster, on every save
  chartcheck dryrun ./chart --no-cluster --kube-version 1.34 --watch

  # The upgrade from the main branch, and what it changes
  chartcheck dryrun ./chart --no-cluster --from git:main --diff

  # What a move to Helm 4 would break
  chartcheck dryrun ./chart --helm-version 3,4`,
		Args: argumentCount(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return a.dryrun(cmd, flags, args) },
	}
	flags.add(cmd)
	return cmd
}

func (d *dryrunFlags) add(cmd *cobra.Command) {
	group(cmd, rehearsalGroup, func(f *pflag.FlagSet) {
		f.BoolVarP(&d.watch, "watch", "w", false, "check again whenever the chart or its inputs change")
		f.StringVar(&d.from.Ref, "from", "", "first install this `chart`, or with git:REF this chart at that commit")
		f.StringVar(&d.from.Version, "from-version", "", "the `version` of the --from chart")
		f.StringSliceVar(&d.from.ValueFiles, "from-values", nil,
			"a values `file` for the --from chart (default: the same values)")
		f.StringVar(&d.settings.Extras.FixDir, "fix-dir", "",
			"write repairs for the stored release and the CRDs to this `folder`")
		must(cmd.MarkFlagDirname("fix-dir"))
	})
	d.rehearsalFlags.add(cmd)
	group(cmd, releaseGroup, func(f *pflag.FlagSet) {
		f.BoolVarP(&d.naming.Generate, "generate-name", "g", false, "generate the release's name")
		f.StringVar(&d.naming.Template, "name-template", "", "a `template` for the release's name")
	})
	addSourceFlags(cmd, &d.settings.Release.Chart.Source)
	d.addLimits(cmd)
}

func (a *app) dryrun(cmd *cobra.Command, flags *dryrunFlags, args []string) (err error) {
	if flags.watch && !slices.Contains([]string{"text", "table", "json"}, flags.output.Format) {
		return errors.New("--watch prints text or json; use --report FORMAT=FILE for the other formats")
	}
	if err := flags.from.Validate(); err != nil {
		return err
	}
	settings := &flags.settings
	command := dryrun.Command{Settings: settings, From: flags.from}
	if settings.Release.Options.Release, command.Chart, err = flags.naming.NameAndChart(args); err != nil {
		return err
	}
	flags.inheritConnection(cmd, a)
	settings.Namespace, _ = a.Env.Namespace()
	inheritNamespace(a.Env, &settings.Release.Options.Namespace)
	defer flags.copies.Remove()
	if command.Printer, err = flags.resolve(cmd, a, flags.from.ValueFiles...); err != nil {
		return err
	}
	command.Copies, command.Runner = &flags.copies, a.newRunner(flags.budget, a.console.Progress.Set)
	defer a.close(command.Runner)
	if flags.watch {
		return command.Watch(cmd.Context())
	} else if settings.Explore {
		a.console.Progress.Step("Checking the given values, and then the switches")
	}
	return command.Once(cmd.Context())
}
