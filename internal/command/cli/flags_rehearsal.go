package cli

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

const (
	rehearsalGroup = "Rehearsal"
	limitsGroup    = "Limits (0 for none)"
)

// rehearsalFlags are shared by dryrun, ci and plan.
type rehearsalFlags struct {
	reportFlags
	budget    limits.Budget
	rollsBack bool
	// copies must be removed once resolve has been called.
	copies request.Copies
}

// add is for a command whose flags say how to deploy.
func (r *rehearsalFlags) add(cmd *cobra.Command) {
	s := &r.settings
	group(cmd, rehearsalGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&s.Explore, "explore", false, "try the chart's switches too: booleans, subcharts and enums")
	})
	r.addShared(cmd)
	addValueFlags(cmd, &s.Release.Chart.Values)
	addReleaseFlags(cmd, &s.Release.Options, &r.rollsBack)
	addConnectionFlags(cmd, &s.Cluster.Target.Connection)
	for _, other := range []string{"no-cluster", "snapshot", "kube-context", "kube-apiserver"} {
		cmd.MarkFlagsMutuallyExclusive("target", other)
	}
}

func addDeployerFlags(cmd *cobra.Command, s *request.Settings) {
	group(cmd, rehearsalGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&s.ApplyCRDs, "apply-crds", false, "apply crds/ first, as Flux and Argo CD can")
		f.StringVar(&s.Release.Options.StorageNamespace, "storage-namespace", "",
			"the `namespace` of the release records, if not the release's")
		f.StringVar(&s.Release.Options.FieldManager, "field-manager", "", "the field manager's `name`, if not helm")
	})
}

func (r *rehearsalFlags) addShared(cmd *cobra.Command) {
	s := &r.settings
	group(cmd, rehearsalGroup, func(f *pflag.FlagSet) {
		f.Var(flagvalue.HelmMajors(&r.settings.Helm), "helm-version",
			"3, 4, or 3,4 to compare them (default: that of your helm, else 3)")
		complete(cmd, "helm-version", "3", "4", "3,4")
		choice(cmd, &s.Cluster.Rights, "rights", "",
			"`whose` rights to rehearse with: mine or admin (default: mine, if I can deploy)", "mine", "admin")
		f.BoolVar(&s.Rollback, "rollback", false, "after an upgrade, rehearse helm rollback too")
		f.BoolVar(&s.Uninstall, "uninstall", false, "after the deploy, rehearse helm uninstall too")
		f.BoolVar(&s.Release.NoLookup, "no-lookup", false, "make lookup find nothing, for charts that you do not trust")
	})
	addDeployerFlags(cmd, s)
	addTargetFlags(cmd, &s.Cluster)
	group(cmd, targetGroup, func(f *pflag.FlagSet) {
		f.StringSliceVarP(&s.Cluster.APIVersions, "api-versions", "a", nil,
			"add this `API` to .Capabilities.APIVersions (repeatable)")
		f.StringVar(&r.settings.Target, "target", "", "use the target with this `name` in chartcheck.yaml")
		must(cmd.RegisterFlagCompletionFunc("target", r.completeTarget))
		f.BoolVar(&s.Cluster.Webhooks.Call, "call-webhooks", false,
			"put reviews to the live cluster's own webhooks, as dry runs")
		f.Var(flagvalue.NamedURLs(&s.Cluster.Webhooks.Local), "webhook",
			"put the reviews of that webhook, or configuration, to a server of your own (repeatable)")
	})
	r.reportFlags.add(cmd)
	group(cmd, reportGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&s.Extras.Manifest, "show-manifest", false, "show the rendered objects, with Secret values hidden")
		f.BoolVar(&s.Extras.Diff, "diff", false, "show what an upgrade changes, as the server would store it")
	})
}

func (r *rehearsalFlags) addLimits(cmd *cobra.Command) {
	bounds := &r.settings.Limits
	*bounds = plan.Limits{ChartBytes: 100 << 20, RenderedBytes: 64 << 20, Objects: 20_000, Nesting: 200}
	group(cmd, limitsGroup, func(f *pflag.FlagSet) {
		f.Var(flagvalue.Size(&bounds.ChartBytes), "max-chart-size", "the chart's files, unpacked")
		f.Var(flagvalue.Size(&bounds.RenderedBytes), "max-rendered-size", "the rendered objects")
		f.Var(flagvalue.Count(&bounds.Objects, 0), "max-objects", "the number of rendered objects")
		f.Var(flagvalue.Count(&bounds.Nesting, 0), "max-nesting", "the depth of values and objects")
	})
	addBudgetFlags(cmd, &r.budget)
}

func addBudgetFlags(cmd *cobra.Command, budget *limits.Budget) {
	budget.Memory = 2 << 30
	group(cmd, limitsGroup, func(f *pflag.FlagSet) {
		f.DurationVar(&budget.Time, "max-time", 5*time.Minute, "the time of one rehearsal")
		f.Var(flagvalue.Size(&budget.Memory), "max-memory", "the memory of one rehearsal, less its kube-apiserver")
	})
}

func (r *rehearsalFlags) completeTarget(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, err := r.loadConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return config.TargetNames(), cobra.ShellCompDirectiveNoFileComp
}

// resolve completes r.settings. The otherFiles may name standard input too.
func (r *rehearsalFlags) resolve(cmd *cobra.Command, a *app, otherFiles ...string) (*output.Printer, error) {
	printer, err := r.reportFlags.resolve(cmd.Context(), a)
	if err != nil {
		return nil, err
	}
	settings, release := &r.settings, &r.settings.Release
	if settings.Helm == nil {
		settings.Helm = settings.Config.Helm
	}
	if len(settings.Helm) == 0 {
		settings.Helm = []int{a.Env.Major(cmd.Context())}
	}
	if err := helmenv.CheckFlags(cmd.Flags(), settings.Helm); err != nil {
		return nil, err
	}
	var notice string
	if release.Options.ConfigMapDriver, notice, err = a.Env.Driver(); err != nil {
		return nil, err
	}
	if notice != "" {
		a.console.Say("Note", notice)
	}
	release.Options.Wait = release.Options.Wait || r.rollsBack
	settings.Extras.LocateNotes = r.output.Verbose
	a.captureLogs()
	if err := r.copies.SpoolPipes(settings); err != nil {
		return nil, err
	}
	r.copies.Source, r.copies.Log = release.Chart.Source, a.log()
	return printer, request.ReadPipes(&release.Chart.Values, a.Stdin, otherFiles...)
}

// inheritConnection lets Helm's variables fill in the connection, and remembers what they were meant for.
func (r *rehearsalFlags) inheritConnection(cmd *cobra.Command, a *app) {
	connection := &r.settings.Cluster.Target.Connection
	flagged := *connection
	a.Env.ApplyConnection(cmd.Flags())
	r.settings.ConnectionTo = func(context string) plan.Connection {
		if a.Env.IsForContext(context, connection.Kubeconfig) {
			return *connection
		}
		own := flagged
		own.Kubeconfig = connection.Kubeconfig
		if !a.Env.NamesCluster() {
			own.AsUser, own.AsGroups = connection.AsUser, connection.AsGroups
		}
		return own
	}
}
