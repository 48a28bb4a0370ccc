package plan

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Cluster is the target, and what is assumed of it.
type Cluster struct {
	Target Target
	// Minor is the version to judge with; 0 means the target's, or the embedded one.
	Minor int
	// GitVersion is --kube-version when it has a patch level, such as "v1.34.2-eks-1".
	GitVersion   string
	Exact        bool
	ServerBinary string
	ServerMirror string
	PodSecurity  string
	NodePorts    string
	// ServiceCIDRs take the place of the target's.
	ServiceCIDRs []string
	// Rights is "mine", "admin", or "" for mine if the user can write the release record.
	Rights      string
	CRDs        []string
	Objects     []string
	APIVersions []string
	// Namespaces are taken to exist.
	Namespaces []string
	Webhooks   Webhooks
	// Piped has the name that the user gave, for each file that is a copy of a pipe.
	Piped map[string]string
}

// Webhooks says where reviews may be sent. Only the command line can set it.
type Webhooks struct {
	// Call allows the live target's own webhooks to be asked.
	Call bool
	// Local has the URL of a server of the user's, by the name of a webhook or of a configuration.
	Local map[string]string
}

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

var kubeVersionPattern = regexp.MustCompile(`^v?1\.([1-9][0-9]{0,2})(\.[0-9]+([-+][0-9A-Za-z.+-]+)?)?$`)

// ParseKubeVersion gives a gitVersion only for a text that has a patch level.
func ParseKubeVersion(text string) (minor int, gitVersion string, err error) {
	match := kubeVersionPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, "", errors.New("give a Kubernetes version such as 1.34 or v1.34.2")
	}
	if match[2] != "" {
		gitVersion = "v" + strings.TrimPrefix(text, "v")
	}
	minor, err = strconv.Atoi(match[1])
	return minor, gitVersion, err
}
