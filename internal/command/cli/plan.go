package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/ci"
	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/command/planning"
	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/plan/sources"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
	"github.com/chartcheck/chartcheck/render"
)

type planFlags struct {
	rehearsalFlags
	command          planning.Command
	sources, allowed []string
}

func allowances() []string {
	return []string{"programs", "credentials", "files"}
}

func (a *app) planCommand() *cobra.Command {
	flags := &planFlags{command: planning.Command{Jobs: max(2, ci.DefaultJobs())}}
	cmd := &cobra.Command{
		Use:   "plan [PATH]",
		Short: "Say what a change to a deploy repository will do to each cluster",
		Long: `Rehearse a repository's releases, in one sandbox for each target. PATH is a cluster
folder of Flux, Applications of Argo CD or a helmfile, which are deployed as that
tool would. Without it, chartcheck.yaml has each target's path, or lists the releases.

With --since, judge only those that a change can reach, as upgrades from the target's
own releases or else from the merge base, and remove what the deployer would.

The target is a blank cluster unless a flag or chartcheck.yaml names one.`,
		Example: `  # All that Flux deploys to a cluster
  chartcheck plan clusters/production

  # What merging this branch will do, as a comment for its reviewer
  chartcheck plan --since origin/main -o markdown

  # Whether it can be undone in production
  chartcheck plan --since origin/main --target production --rollback`,
		Args: argumentCount(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				flags.command.List.Start.Path = cmp.Or(args[0], ".")
			}
			return a.plan(cmd, flags)
		},
	}
	group(cmd, "Selection", func(f *pflag.FlagSet) {
		f.StringVar(&flags.command.List.Since, "since", "",
			"only what a change since the merge base with this git `ref` can reach")
		f.StringArrayVar(&flags.sources, "source", nil,
			"take a Git, Helm or OCI repository from disk, as `URL=FOLDER` (repeatable)")
		f.StringVar(&flags.command.List.Start.Environment, "environment", "", "the `name` of helmfile's environment")
		f.StringSliceVar(&flags.allowed, "allow", nil,
			"`what` the repository may do: run programs, pass credentials on, or read files outside the checkout")
		complete(cmd, "allow", allowances()...)
		f.VarP(flagvalue.Count(&flags.command.Jobs, 1), "jobs", "j", "how many targets are rehearsed at once")
	})
	flags.addShared(cmd)
	addConnectionFlags(cmd, &flags.settings.Cluster.Target.Connection)
	addTrustFlags(cmd, &flags.settings.Release.Chart.Source)
	addHelmFileFlags(cmd, &flags.settings.Release.Chart.Source)
	flags.addLimits(cmd)
	return cmd
}

func (a *app) plan(cmd *cobra.Command, flags *planFlags) (err error) {
	settings, command, list := &flags.settings, &flags.command, &flags.command.List
	for _, word := range flags.allowed {
		if !slices.Contains(allowances(), word) {
			return fmt.Errorf("--allow cannot be %q; %s", word, suggest.OneOf(word, allowances()))
		}
	}
	allows := func(word string) bool { return slices.Contains(flags.allowed, word) }
	list.Allowed = sources.Allowed{
		Programs: allows("programs"), Credentials: allows("credentials"), Files: allows("files"),
	}
	if list.Charts.Folders, err = sources.ParseFolders(flags.sources); err != nil {
		return err
	}
	a.noteUnusedConnection(cmd)
	settings.StandsIn, list.ChoosesHelm = true, settings.Helm != nil
	settings.Release.Chart.Source.NoPlugins, flags.copies.Mirror = !list.Allowed.Programs, list.Charts.Folders.Find
	defer flags.copies.Remove()
	printer, err := flags.resolve(cmd, a)
	if err != nil {
		return err
	}
	printer.Matrix, settings.Extras.EffectDiffs = true, printer.ListReleases()
	list.Settings, list.Charts.Copies, list.Protect = settings, &flags.copies, printer.Protect
	list.ParseArgs, list.Rules, list.Charts.Store = parseReleaseArgs, ruleBook().Names(), &render.Store{Log: a.log()}
	if list.Charts.Store.Dir, err = chartCache(&flags.copies); err != nil {
		return err
	}
	command.Progress = a.console.Progress.Set
	command.NewRunner = func() worker.Reader { return a.newRunner(flags.budget, nil) }
	results, err := command.Run(cmd.Context())
	if err != nil {
		return err
	}
	return printer.Finish(results)
}

// chartCache is a temporary folder for a user who has no cache to write to.
func chartCache(copies *request.Copies) (string, error) {
	cache, err := os.UserCacheDir()
	if dir := filepath.Join(cache, "chartcheck", "charts"); err == nil && os.MkdirAll(dir, 0o700) == nil {
		return dir, nil
	}
	return copies.Folder()
}

// parseReleaseArgs takes the flags that shape one release. Those that choose a cluster, a chart or
// Helm's own files are not a list's to give.
func parseReleaseArgs(args []string, into *request.Settings) error {
	cmd, given, rollsBack := &cobra.Command{}, *into, false
	release := &into.Release
	addDeployerFlags(cmd, into)
	addValueFlags(cmd, &release.Chart.Values)
	addReleaseFlags(cmd, &release.Options, &rollsBack)
	addTrustFlags(cmd, &release.Chart.Source)
	f := cmd.Flags()
	f.BoolVar(&release.Chart.Source.Devel, "devel", false, "")
	f.BoolVar(&release.Chart.Source.PassCredentials, "pass-credentials", false, "")
	f.BoolVar(&release.Chart.Source.DependencyUpdate, "dependency-update", false, "")
	keys := map[string]string{"version": "version", "repo": "repo", "namespace": "namespace", "kube-context": "targets"}
	for _, name := range []string{"version", "repo", "kube-context"} {
		f.String(name, "", "")
	}
	// Defining a flag resets its variable, and the command line's value is the default here.
	into.ApplyCRDs, release.Chart.Source = given.ApplyCRDs, given.Release.Chart.Source
	release.Options.StorageNamespace = given.Release.Options.StorageNamespace
	release.Options.FieldManager = given.Release.Options.FieldManager
	if err := f.Parse(helmenv.JoinValues(args)); errors.Is(err, pflag.ErrHelp) {
		return errors.New("args cannot ask for help")
	} else if err != nil {
		return fmt.Errorf("args takes the flags of helm upgrade that shape a release: %w", err)
	} else if f.NArg() > 0 {
		return fmt.Errorf("%q in args is no flag", f.Arg(0))
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if f.Changed(name) {
			return fmt.Errorf("use the key %s in place of --%s", keys[name], name)
		}
	}
	release.Options.Wait = release.Options.Wait || rollsBack
	return helmenv.CheckFlags(f, into.Helm)
}
