package cli

import (
	"flag"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/render"
)

const (
	releaseGroup = "Release" + asInHelm
	sourceGroup  = "Chart source" + asInHelm
)

func addValueFlags(cmd *cobra.Command, values *render.Values) {
	group(cmd, "Values"+asInHelm, func(f *pflag.FlagSet) {
		f.StringSliceVarP(&values.Files, "values", "f", nil,
			"a values `file` or URL, or - for standard input (repeatable)")
		f.StringArrayVar(&values.Set, "set", nil, "set `key=value` (repeatable)")
		f.StringArrayVar(&values.SetString, "set-string", nil, "set `key=value` as a string")
		f.StringArrayVar(&values.SetFile, "set-file", nil, "set `key=file` to the file's content")
		f.StringArrayVar(&values.SetJSON, "set-json", nil, "set `key=json`")
		f.StringArrayVar(&values.SetLiteral, "set-literal", nil, "set `key=value` with no escapes or commas")
		must(cmd.MarkFlagFilename("values", "yaml", "yml", "json"))
	})
}

func addSourceFlags(cmd *cobra.Command, source *render.Source) {
	group(cmd, sourceGroup, func(f *pflag.FlagSet) {
		f.StringVar(&source.Version, "version", "", "the chart's version, or a `constraint` on it")
		f.BoolVar(&source.Devel, "devel", false, "allow development versions")
		f.StringVar(&source.Repo, "repo", "", "the chart repository's `URL`")
		f.BoolVar(&source.DependencyUpdate, "dependency-update", false,
			"fetch missing dependencies into the chart's folder")
		f.BoolVar(&source.PassCredentials, "pass-credentials", false, "pass the credentials to all domains")
	})
	addRepositoryFlags(cmd, source)
}

func addRepositoryFlags(cmd *cobra.Command, source *render.Source) {
	group(cmd, sourceGroup, func(f *pflag.FlagSet) {
		f.StringVar(&source.Username, "username", "", "the repository's user")
		f.StringVar(&source.Password, "password", "", "the repository's password")
		f.StringVar(&source.CertFile, "cert-file", "", "the client certificate `file` for the repository")
		f.StringVar(&source.KeyFile, "key-file", "", "the client key `file` for the repository")
	})
	addTrustFlags(cmd, source)
	addHelmFileFlags(cmd, source)
}

func addTrustFlags(cmd *cobra.Command, source *render.Source) {
	group(cmd, sourceGroup, func(f *pflag.FlagSet) {
		f.StringVar(&source.CAFile, "ca-file", "", "the CA `file` for the repository")
		f.BoolVar(&source.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false,
			"do not check the repository's certificate")
		f.BoolVar(&source.PlainHTTP, "plain-http", false, "reach the registry without TLS")
		f.BoolVar(&source.Verify, "verify", false, "verify the package's signature")
		f.StringVar(&source.Keyring, "keyring", helmenv.DefaultKeyring(), "the `file` of public keys for --verify")
	})
}

func addHelmFileFlags(cmd *cobra.Command, source *render.Source) {
	group(cmd, sourceGroup, func(f *pflag.FlagSet) {
		f.StringVar(&source.RegistryConfig, "registry-config", "", "Helm's registry configuration `file`")
		f.StringVar(&source.RepositoryConfig, "repository-config", "", "Helm's `file` of repositories")
		f.StringVar(&source.RepositoryCache, "repository-cache", "", "Helm's `folder` of repository indexes")
	})
}

// addReleaseFlags sets rollsBack for the flags that imply --wait.
func addReleaseFlags(cmd *cobra.Command, options *render.Options, rollsBack *bool) {
	group(cmd, releaseGroup, func(f *pflag.FlagSet) {
		f.StringVarP(&options.Namespace, "namespace", "n", "", "the release's namespace")
		f.BoolVar(&options.CreateNamespace, "create-namespace", false, "create the namespace if it is missing")
		f.BoolVar(&options.SkipCRDs, "skip-crds", false, "do not install crds/")
		f.BoolVar(&options.NoHooks, "no-hooks", false, "do not run hooks")
		f.BoolVar(&options.SkipSchemaValidation, "skip-schema-validation", false,
			"do not check the values against their JSON schema")
		f.BoolVar(&options.DisableOpenAPIValidation, "disable-openapi-validation", false,
			"do not have Helm check objects against the OpenAPI schema")
		f.BoolVar(&options.EnableDNS, "enable-dns", false, "let getHostByName look up names")
		f.BoolVar(&options.TakeOwnership, "take-ownership", false, "adopt objects that exist already")
		f.BoolVar(&options.Replace, "replace", false, "install over a failed or uninstalled release")
		f.BoolVar(&options.Force, "force", false, "update objects by replacing them")
		f.BoolVar(&options.Force, "force-replace", false, "Helm 4's name for --force")
		f.Var(flagvalue.Wait(&options.Wait, &options.LegacyWait), "wait",
			"make Pods that cannot start an error; nothing waits. Takes Helm 4's strategies too")
		f.Lookup("wait").NoOptDefVal = "true"
		f.DurationVar(&options.Timeout, "timeout", 0, "how long Helm would wait, if not 5m")
		complete(cmd, "wait", "true", "false", "watcher", "legacy", "hookOnly")
		f.BoolVar(&options.WaitForJobs, "wait-for-jobs", false, "with --wait, count the Pods of Jobs too")
		f.BoolVar(rollsBack, "atomic", false, "implies --wait")
		f.BoolVar(rollsBack, "rollback-on-failure", false, "Helm 4's name for --atomic")
		f.BoolVar(&options.ReuseValues, "reuse-values", false, "on an upgrade, start from the release's values")
		f.BoolVar(&options.ResetValues, "reset-values", false, "on an upgrade, start from the chart's values")
		f.BoolVar(&options.ResetThenReuseValues, "reset-then-reuse-values", false,
			"on an upgrade, start from the chart's values, then the release's")
		f.IntVar(&options.MaxHistory, "history-max", 10, "how many revisions to keep; 0 for all")
		f.StringVar(&options.Description, "description", "", "the revision's description")
		f.StringToStringVarP(&options.Labels, "labels", "l", nil, "labels for the release record, as `key=value`")
		f.Lookup("labels").DefValue = ""
		f.StringVar(&options.PostRenderer, "post-renderer", "",
			"a `program` for Helm 3, or a plugin for Helm 4, that edits the manifests")
		f.StringArrayVar(&options.PostRendererArgs, "post-renderer-args", nil,
			"an `argument` for the post-renderer (repeatable)")
		options.ServerSide = "auto"
		choice(cmd, &options.ServerSide, "server-side", "", "Helm 4: use server-side apply: true, false or auto",
			"true", "false", "auto")
		f.Lookup("server-side").NoOptDefVal = "true"
		f.BoolVar(&options.ForceConflicts, "force-conflicts", false, "Helm 4: take fields from their other managers")
	})
	acceptReleaseFlags(cmd)
}

// acceptReleaseFlags lets a deploy command be pasted: these flags cannot change a verdict.
func acceptReleaseFlags(cmd *cobra.Command) {
	f := &pflag.FlagSet{}
	f.BoolP("install", "i", false, "")
	switches := []string{"cleanup-on-fail", "hide-notes", "hide-secret", "recreate-pods", "render-subchart-notes"}
	for _, name := range switches {
		f.Bool(name, false, "")
	}
	dryRun := flagvalue.Choice(new(string), "client", "server", "none", "true", "false")
	f.VarPF(dryRun, "dry-run", "", "").NoOptDefVal = "client"
	accept(cmd, f)
}

// acceptGlobalFlags takes those of Helm's global flags that tune its requests, caches and logs.
func acceptGlobalFlags(cmd *cobra.Command) {
	f := &pflag.FlagSet{}
	f.Int("burst-limit", 0, "")
	f.Float32("qps", 0, "")
	f.String("content-cache", "", "")
	var logFlags flag.FlagSet
	klog.InitFlags(&logFlags)
	logFlags.VisitAll(func(logFlag *flag.Flag) {
		name := strings.ReplaceAll(logFlag.Name, "_", "-")
		f.String(name, "", "")
		f.Lookup(name).NoOptDefVal = pflag.PFlagFromGoFlag(logFlag).NoOptDefVal
	})
	accept(cmd, f)
}

func accept(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = true
		cmd.Flags().AddFlag(flag)
	})
}
