package parity

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Command is a dryrun's command line, read as the helm command and the cluster that it stands for.
type Command struct {
	Release, Namespace string
	// Driver is $HELM_DRIVER.
	Driver string
	// User is whom Helm acts as, if not an administrator.
	User string

	// dir is the working folder, and scratch takes downloads.
	dir, scratch string

	chart, version, repo              string
	repositoryConfig, repositoryCache string
	plainHTTP                         bool
	values                            valueFlags

	storageNamespace, serverSide                string
	createNamespace, skipCRDs, noHooks, wait    bool
	takeOwnership, force, forceConflicts, reuse bool
	postRenderer                                string
	postRendererArgs                            []string

	noCluster, applyCRDs                   bool
	kubeVersion, podSecurity, rights, from string
	crds, objects, apiVersions, fromValues []string
}

// valueFlags converts to the values.Options of either major.
type valueFlags struct {
	ValueFiles, StringValues, Values, FileValues, JSONValues, LiteralValues []string
}

const historyMax = 10

// Parse reads "[RELEASE] CHART [FLAG...]". A flag that it does not know is an error, so that none
// goes to chartcheck alone unnoticed.
func Parse(args []string, dir, scratch string) (Command, error) {
	c := Command{dir: dir, scratch: scratch}
	flags := pflag.NewFlagSet("dryrun", pflag.ContinueOnError)
	c.addHelmFlags(flags)
	c.addClusterFlags(flags)
	// These shape only the report. Dependencies have been fetched by the time that Helm runs.
	for _, name := range []string{"strict", "verbose", "diff", "show-manifest", "dependency-update",
		// These follow the deploy, and give no errors.
		"rollback", "uninstall"} {
		flags.Bool(name, false, "")
	}
	for _, name := range []string{"helm-version", "ignore", "fix-dir", "snapshot", "timeout"} {
		flags.String(name, "", "")
	}
	if err := flags.Parse(args); err != nil {
		return c, fmt.Errorf("the parity test must be taught this command line: %w", err)
	}
	if flags.NArg() == 2 {
		c.Release = flags.Arg(0)
	}
	c.chart = c.path(flags.Arg(flags.NArg() - 1))
	c.repositoryConfig = c.path(cmp.Or(c.repositoryConfig, filepath.Join(scratch, "repositories.yaml")))
	c.repositoryCache = c.path(cmp.Or(c.repositoryCache, scratch))
	// Standard input is gone; the scenario names its file once more.
	c.values.ValueFiles = slices.DeleteFunc(c.values.ValueFiles, func(file string) bool { return file == "-" })
	for _, paths := range [][]string{c.values.ValueFiles, c.fromValues, c.crds, c.objects} {
		for i := range paths {
			paths[i] = c.path(paths[i])
		}
	}
	for i, pair := range c.values.FileValues {
		key, file, _ := strings.Cut(pair, "=")
		c.values.FileValues[i] = key + "=" + c.path(file)
	}
	return c, nil
}

func (c *Command) addHelmFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&c.Namespace, "namespace", "n", "default", "")
	flags.StringVar(&c.storageNamespace, "storage-namespace", "", "")
	flags.StringVar(&c.version, "version", "", "")
	flags.StringVar(&c.repo, "repo", "", "")
	flags.StringVar(&c.repositoryConfig, "repository-config", "", "")
	flags.StringVar(&c.repositoryCache, "repository-cache", "", "")
	flags.BoolVar(&c.plainHTTP, "plain-http", false, "")
	flags.StringSliceVarP(&c.values.ValueFiles, "values", "f", nil, "")
	flags.StringArrayVar(&c.values.Values, "set", nil, "")
	flags.StringArrayVar(&c.values.StringValues, "set-string", nil, "")
	flags.StringArrayVar(&c.values.FileValues, "set-file", nil, "")
	flags.StringArrayVar(&c.values.JSONValues, "set-json", nil, "")
	flags.StringArrayVar(&c.values.LiteralValues, "set-literal", nil, "")
	flags.BoolVar(&c.createNamespace, "create-namespace", false, "")
	flags.BoolVar(&c.skipCRDs, "skip-crds", false, "")
	flags.BoolVar(&c.noHooks, "no-hooks", false, "")
	flags.BoolVar(&c.wait, "wait", false, "")
	// What a failure leaves behind is not compared, so its rollback does not matter.
	flags.BoolVar(&c.wait, "atomic", false, "")
	flags.BoolVar(&c.takeOwnership, "take-ownership", false, "")
	flags.BoolVar(&c.force, "force", false, "")
	flags.BoolVar(&c.forceConflicts, "force-conflicts", false, "")
	flags.StringVar(&c.serverSide, "server-side", "auto", "")
	flags.BoolVar(&c.reuse, "reuse-values", false, "")
	flags.StringVar(&c.postRenderer, "post-renderer", "", "")
	flags.StringArrayVar(&c.postRendererArgs, "post-renderer-args", nil, "")
}

func (c *Command) addClusterFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.noCluster, "no-cluster", false, "")
	flags.BoolVar(&c.applyCRDs, "apply-crds", false, "")
	flags.StringVar(&c.kubeVersion, "kube-version", "", "")
	flags.StringVar(&c.podSecurity, "pod-security", "", "")
	flags.StringVar(&c.rights, "rights", "", "")
	flags.StringVar(&c.from, "from", "", "")
	flags.StringArrayVar(&c.fromValues, "from-values", nil, "")
	flags.StringArrayVar(&c.crds, "crds", nil, "")
	flags.StringArrayVar(&c.objects, "objects", nil, "")
	flags.StringArrayVar(&c.apiVersions, "api-versions", nil, "")
}

// path makes the name of a local file absolute, since all scenarios share this process's folder.
func (c *Command) path(name string) string {
	local := filepath.Join(c.dir, name)
	if _, err := os.Stat(local); err != nil || filepath.IsAbs(name) {
		return name
	}
	return local
}

func (c *Command) recordNamespace() string {
	return cmp.Or(c.storageNamespace, c.Namespace)
}
