package plan

// Target chooses the cluster to read. The zero value is the current kubeconfig context, as for Helm.
type Target struct {
	Blank      bool
	Snapshot   string
	Connection Connection
}

// Connection holds Helm's connection flags. Their environment variables are the caller's to read.
type Connection struct {
	Kubeconfig, Context   string
	APIServer, Token      string
	CAFile, TLSServerName string
	InsecureSkipTLSVerify bool
	AsUser                string
	AsGroups              []string
}
