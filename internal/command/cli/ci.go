package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/ci"
	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/command/worker"
)

type ciFlags struct {
	rehearsalFlags
	command      ci.Command
	chartTesting string
}

func (a *app) ciCommand() *cobra.Command {
	flags := &ciFlags{command: ci.Command{Jobs: ci.DefaultJobs()}}
	cmd := &cobra.Command{
		Use:   "ci [PATH...]",
		Short: "Check every chart, with each values file, on each target",
		Long: `Find the charts in the given folders, or in the working folder, and rehearse each
with each of its ci/*-values.yaml, on each target and Helm major in chartcheck.yaml.
A PATH that is a file stands for the charts that are built from it. Missing
dependencies are built from Chart.lock in a temporary copy, and missing CRDs are
taken from the repository's other charts. chart-testing's ct.yaml is read too.

The target is a blank cluster unless a flag or chartcheck.yaml names one. Under
GitHub Actions, findings also become annotations and a job summary.`,
		Example: `  # What a pull request changed, installed and upgraded from its base
  chartcheck ci --since origin/main --upgrade

  # The second of four parallel jobs, with reports
  chartcheck ci charts --shard 2/4 --report junit=junit.xml --report sarif=chartcheck.sarif`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.ci(cmd, flags, args) },
	}
	group(cmd, "Selection", func(f *pflag.FlagSet) {
		command := &flags.command
		f.StringVar(&command.Since, "since", "", "only the charts changed since the merge base with this git `ref`")
		f.BoolVar(&command.Upgrade, "upgrade", false,
			"also upgrade each chart from its form at the merge base with --since, or ct.yaml's target branch")
		f.StringVar(&flags.chartTesting, "ct-config", "", "chart-testing's `file`, if it is not in a usual place")
		f.Var(flagvalue.Shard(&command.Shard.Index, &command.Shard.Count), "shard",
			"do only part I of N, counting from 1")
		f.VarP(flagvalue.Count(&command.Jobs, 1), "jobs", "j", "how many rehearsals run at once")
	})
	flags.add(cmd)
	addRepositoryFlags(cmd, &flags.settings.Release.Chart.Source)
	flags.addLimits(cmd)
	return cmd
}

func (a *app) ci(cmd *cobra.Command, flags *ciFlags, paths []string) error {
	settings, command := &flags.settings, &flags.command
	if a.noteUnusedConnection(cmd); a.Env.IsPlugin() {
		inheritNamespace(a.Env, &settings.Release.Options.Namespace)
	}
	if err := a.takeChartTesting(cmd, flags); err != nil {
		return err
	}
	defer flags.copies.Remove()
	printer, err := flags.resolve(cmd, a)
	if err != nil {
		return err
	}
	printer.ListCharts()
	command.Settings, command.Paths = settings, paths
	command.Started, command.Progress = a.console.Progress.Step, a.console.Progress.Set
	command.NewRunner = func(progress func(string)) worker.Runner { return a.newRunner(flags.budget, progress) }
	command.Copies, command.Protect = &flags.copies, printer.Protect
	results, err := command.Run(cmd.Context())
	if err != nil {
		return err
	}
	return printer.Finish(results)
}

// noteUnusedConnection is for a plugin, from whose arguments Helm takes the connection flags.
func (a *app) noteUnusedConnection(cmd *cobra.Command) {
	if a.Env.IsPlugin() && a.Env.NamesCluster() {
		a.console.Say("Note",
			cmd.Name()+" does not use Helm's connection settings; name the context as a target in chartcheck.yaml")
	}
}
