// Package helmenv follows Helm's habits on the command line: its variables, its plugin calls and its release names.
package helmenv

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/homedir"
)

// Env looks up an environment variable, like os.Getenv.
type Env func(name string) string

// IsPlugin reports whether Helm started this program as its plugin.
func (env Env) IsPlugin() bool {
	return env("HELM_PLUGIN_NAME") == "chartcheck"
}

// ApplyConnection gives the connection flags that were not set the values of their variables,
// unless a flag names another cluster than those are for.
func (env Env) ApplyConnection(flags *pflag.FlagSet) {
	differs := func(name, variable string) bool {
		return flags.Changed(name) && env(variable) != "" && flags.Lookup(name).Value.String() != env(variable)
	}
	if differs("kube-apiserver", "HELM_KUBEAPISERVER") ||
		env("HELM_KUBEAPISERVER") == "" && differs("kube-context", "HELM_KUBECONTEXT") {
		return
	}
	env.apply(flags, map[string]string{
		"kube-context":                  "HELM_KUBECONTEXT",
		"kube-apiserver":                "HELM_KUBEAPISERVER",
		"kube-token":                    "HELM_KUBETOKEN",
		"kube-ca-file":                  "HELM_KUBECAFILE",
		"kube-as-user":                  "HELM_KUBEASUSER",
		"kube-as-group":                 "HELM_KUBEASGROUPS",
		"kube-tls-server-name":          "HELM_KUBETLS_SERVER_NAME",
		"kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
	})
}

// NamesCluster reports whether a variable says which cluster the others are for.
func (env Env) NamesCluster() bool {
	return env("HELM_KUBECONTEXT") != "" || env("HELM_KUBEAPISERVER") != ""
}

// IsForContext reports whether the connection's variables would lead Helm to a kubeconfig's context.
func (env Env) IsForContext(context, kubeconfig string) bool {
	return env("HELM_KUBEAPISERVER") == "" &&
		context == cmp.Or(env("HELM_KUBECONTEXT"), load(kubeconfig).CurrentContext)
}

// ApplySettings does the same for the flags that choose no cluster.
func (env Env) ApplySettings(flags *pflag.FlagSet) {
	env.apply(flags, map[string]string{
		"debug":         "HELM_DEBUG",
		"color":         "HELM_COLOR",
		"history-max":   "HELM_MAX_HISTORY",
		"server-mirror": "CHARTCHECK_SERVER_MIRROR",
	})
}

// apply runs after parsing, because a variable that served as a default would show in the help.
func (env Env) apply(flags *pflag.FlagSet, variables map[string]string) {
	for name, variable := range variables {
		flag, text := flags.Lookup(name), env(variable)
		if flag == nil || flag.Changed || text == "" || flag.Value.String() != flag.DefValue {
			continue
		}
		// Like Helm, keep the default in place of a value that does not parse.
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			_ = list.Replace(strings.Split(strings.Trim(text, ", "), ","))
		} else if flag.Value.Set(text) != nil {
			_ = flag.Value.Set(flag.DefValue)
		}
	}
}

// Namespace returns HELM_NAMESPACE, and whether the user chose it. Helm sets it for every plugin,
// to the kubeconfig's namespace when there was no -n.
func (env Env) Namespace() (namespace string, chosen bool) {
	namespace = env("HELM_NAMESPACE")
	if namespace == "" || !env.IsPlugin() {
		return namespace, namespace != ""
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: env("HELM_KUBECONTEXT")}
	fallback, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).Namespace()
	if err != nil {
		fallback = "default"
	}
	return namespace, namespace != fallback
}

// Driver reads HELM_DRIVER. The notice is set for a driver that keeps its records outside the cluster.
func (env Env) Driver() (configMaps bool, notice string, err error) {
	switch driver := env("HELM_DRIVER"); driver {
	case "", "secret", "secrets":
		return false, "", nil
	case "configmap", "configmaps":
		return true, "", nil
	case "sql", "memory":
		return false, "HELM_DRIVER=" + driver +
			" keeps releases outside the cluster, where they are not read; rehearsing with Secrets", nil
	default:
		return false, "", fmt.Errorf("HELM_DRIVER cannot be %q: use secret, configmap, sql or memory", driver)
	}
}

// Contexts lists the contexts of a kubeconfig, or of the default one, for shell completion.
func Contexts(kubeconfig string) []string {
	return slices.Sorted(maps.Keys(load(kubeconfig).Contexts))
}

// Kubeconfigs lists the files that are read when no flag names one.
func Kubeconfigs() []string {
	return clientcmd.NewDefaultClientConfigLoadingRules().Precedence
}

// load gives an empty kubeconfig for a broken one, which is reported when the cluster is opened.
func load(kubeconfig string) *clientcmdapi.Config {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = kubeconfig, nil, false
	config, err := rules.Load()
	if err != nil {
		return clientcmdapi.NewConfig()
	}
	return config
}

// DefaultKeyring is where Helm looks for the keys of --verify.
func DefaultKeyring() string {
	return filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(homedir.HomeDir(), ".gnupg")), "pubring.gpg")
}
