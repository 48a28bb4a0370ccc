// Package kubeconfig hands a connection to other programs.
package kubeconfig

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Write makes a private file that holds the connection as its one context.
func Write(path, context, namespace string, config *rest.Config) error {
	file := clientcmdapi.NewConfig()
	file.CurrentContext = context
	file.Contexts[context] = &clientcmdapi.Context{Cluster: context, AuthInfo: context, Namespace: namespace}
	file.Clusters[context] = &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
	}
	file.AuthInfos[context] = &clientcmdapi.AuthInfo{
		Token: config.BearerToken, Exec: config.ExecProvider,
		ClientCertificate: config.CertFile, ClientCertificateData: config.CertData,
		ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
		Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
	}
	return clientcmd.WriteToFile(*file, path)
}
