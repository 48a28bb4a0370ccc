package target

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/chartcheck/chartcheck/internal/plan"
)

// cluster is what a kubeconfig says of a live target.
type cluster struct {
	config                 *rest.Config
	description, namespace string
	// bearer is set where the token comes from a Login.
	bearer *bearer
}

// loadKubeconfig returns nil if nothing at all names a cluster.
func loadKubeconfig(connection plan.Connection) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = connection.Kubeconfig
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides(connection))
	file, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	contextName := cmp.Or(connection.Context, file.CurrentContext)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, whyEmpty(connection, &file, contextName, rules.GetLoadingPrecedence())
	}
	if err != nil {
		return nil, err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	description := "context " + contextName
	if contextName == "" || connection.APIServer != "" {
		server, _, err := rest.DefaultServerUrlFor(config)
		if err != nil {
			return nil, err
		}
		description = "server " + server.Host
	}
	return &cluster{config: config, description: description, namespace: namespace}, nil
}

func overrides(c plan.Connection) *clientcmd.ConfigOverrides {
	return &clientcmd.ConfigOverrides{
		CurrentContext: c.Context,
		AuthInfo:       clientcmdapi.AuthInfo{Token: c.Token, Impersonate: c.AsUser, ImpersonateGroups: c.AsGroups},
		ClusterInfo: clientcmdapi.Cluster{
			Server: c.APIServer, CertificateAuthority: c.CAFile,
			TLSServerName: c.TLSServerName, InsecureSkipTLSVerify: c.InsecureSkipTLSVerify,
		},
	}
}

// whyEmpty is nil if no server was found because none was asked for.
func whyEmpty(connection plan.Connection, file *clientcmdapi.Config, contextName string, paths []string) error {
	where := strings.Join(paths, ", ")
	switch {
	case contextName != "":
		return fmt.Errorf("context %q has no cluster with a server in %s", contextName, where)
	case len(file.Clusters)+len(file.Contexts) > 0:
		return fmt.Errorf("%s has no current context (--kube-context chooses one)", where)
	case connection.Kubeconfig != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "":
		return fmt.Errorf("the kubeconfig %s is missing or names no cluster", where)
	}
	if len(connection.AsGroups) == 0 {
		connection.AsGroups = nil
	}
	if !reflect.ValueOf(connection).IsZero() {
		return errors.New("a --kube-* flag or HELM_KUBE* variable is set, " +
			"but there is no kubeconfig and no --kube-apiserver")
	}
	return nil
}

var secretName = regexp.MustCompile(`(?i)(secret|token|password|key)$`)

// credentialsOf returns the secret texts that the configuration itself holds.
func credentialsOf(config *rest.Config) []string {
	texts := []string{
		config.BearerToken, config.Password, string(config.KeyData), base64.StdEncoding.EncodeToString(config.KeyData),
	}
	if provider := config.AuthProvider; provider != nil {
		for name, value := range provider.Config {
			if secretName.MatchString(name) {
				texts = append(texts, value)
			}
		}
	}
	if plugin := config.ExecProvider; plugin != nil {
		for _, variable := range plugin.Env {
			if secretName.MatchString(variable.Name) {
				texts = append(texts, variable.Value)
			}
		}
		for _, argument := range plugin.Args {
			if name, value, _ := strings.Cut(argument, "="); secretName.MatchString(name) {
				texts = append(texts, value)
			}
		}
	}
	return texts
}
