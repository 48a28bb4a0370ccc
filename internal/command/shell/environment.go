package shell

import (
	"slices"
	"strings"
)

// redirecting lists the variables, or with a * their beginnings, that could send Helm, kubectl or
// a tool built on them to another cluster or release store.
func redirecting() []string {
	return []string{
		"KUBECONFIG", "KUBECACHEDIR", "KUBERC", "KUBECTL_KUBERC", "KUBECTL_PLUGINS_*", "POD_NAMESPACE",
		"KUBERNETES_MASTER", "KUBERNETES_SERVICE_*", "KUBERNETES_PORT*",
		"HELM_KUBE*", "HELM_DRIVER*", "HELM_NAMESPACE", "HELMFILE_KUBE_CONTEXT",
		"USE_EXISTING_CLUSTER", "TEST_USE_EXISTING_CLUSTER",
		// Terraform's and Ansible's.
		"KUBE_CONFIG*", "KUBE_CTX*", "KUBE_HOST", "KUBE_TOKEN", "KUBE_USER", "KUBE_PASSWORD", "KUBE_INSECURE",
		"KUBE_CLIENT_*", "KUBE_CLUSTER_*", "KUBE_TLS_*", "KUBE_PROXY_URL", "K8S_AUTH_*",
	}
}

func redirects(name string) bool {
	return slices.ContainsFunc(redirecting(), func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}

// environment returns the inherited one, changed so that the only cluster in it is the sandbox.
func environment(inherited []string, kubeconfig, cacheDir string) []string {
	var kept, unproxied []string
	for _, entry := range inherited {
		name, value, _ := strings.Cut(entry, "=")
		// Windows ignores the case of names.
		switch name = strings.ToUpper(name); {
		case name == "NO_PROXY":
			if value != "" && !slices.Contains(unproxied, value) {
				unproxied = append(unproxied, value)
			}
		case !redirects(name):
			kept = append(kept, entry)
		}
	}
	noProxy := strings.Join(append(unproxied, "127.0.0.1", "localhost"), ",")
	if slices.Contains(unproxied, "*") {
		noProxy = "*" // It has its meaning only when alone.
	}
	return append(kept,
		"KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+cacheDir,
		// Unset, it would mean ~/.kube/kuberc, which can add --server to any kubectl command.
		"KUBERC=off",
		"NO_PROXY="+noProxy, "no_proxy="+noProxy)
}
