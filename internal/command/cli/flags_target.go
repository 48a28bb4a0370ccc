package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/sandbox"
)

const targetGroup = "Target"

func addTargetFlags(cmd *cobra.Command, cluster *plan.Cluster) {
	group(cmd, targetGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&cluster.Target.Blank, "no-cluster", false, "use a blank cluster")
		addSnapshotFlag(cmd, &cluster.Target)
		cmd.MarkFlagsMutuallyExclusive("no-cluster", "snapshot")
		addKubeVersionFlag(cmd, cluster, "kube-version",
			"judge with this Kubernetes version, such as 1.34 or v1.34.2, instead of the target's")
		f.StringArrayVar(&cluster.CRDs, "crds", nil,
			"assume the CRDs in this `path`: a file, a folder or a chart (repeatable)")
		f.StringArrayVar(&cluster.Objects, "objects", nil,
			"assume the objects in this `path`: a file or a folder (repeatable)")
		choice(cmd, &cluster.PodSecurity, "pod-security", "",
			"the cluster's default Pod Security `level`: privileged, baseline or restricted",
			"privileged", "baseline", "restricted")
		f.Var(flagvalue.PortRange(&cluster.NodePorts), "node-port-range",
			"the cluster's node ports, if not 30000-32767")
		f.Var(flagvalue.ServiceRanges(&cluster.ServiceCIDRs), "service-cidr",
			"the cluster's Service ranges, the primary first; two make it dual-stack")
	})
	addServerFlags(cmd, cluster)
}

func addSnapshotFlag(cmd *cobra.Command, spec *plan.Target) {
	cmd.Flags().StringVar(&spec.Snapshot, "snapshot", "",
		"use the cluster that \"chartcheck snapshot\" saved in this `file`")
}

func addKubeVersionFlag(cmd *cobra.Command, cluster *plan.Cluster, name, usage string) {
	cmd.Flags().Var(flagvalue.KubeVersion(&cluster.Minor, &cluster.GitVersion), name, usage)
	var versions []string
	for minor, newest := sandbox.EmbeddedMinors(); minor <= newest; minor++ {
		versions = append(versions, fmt.Sprintf("1.%d", minor))
	}
	complete(cmd, name, versions...)
}

func addServerFlags(cmd *cobra.Command, cluster *plan.Cluster) {
	group(cmd, targetGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&cluster.Exact, "exact", false,
			"use that version's stock kube-apiserver, downloaded once, instead of emulating it")
		f.StringVar(&cluster.ServerBinary, "server-binary", "", "use the stock kube-apiserver in this `file`")
		f.StringVar(&cluster.ServerMirror, "server-mirror", "",
			"download stock servers from this `URL` ($CHARTCHECK_SERVER_MIRROR)")
	})
}

func addConnectionFlags(cmd *cobra.Command, connection *plan.Connection) {
	group(cmd, "Connection"+asInHelm, func(f *pflag.FlagSet) {
		f.StringVar(&connection.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`")
		f.StringVar(&connection.Context, "kube-context", "", "the kubeconfig's `context`")
		f.StringVar(&connection.APIServer, "kube-apiserver", "", "the API server's `address`")
		f.StringVar(&connection.Token, "kube-token", "", "a bearer `token`")
		f.StringVar(&connection.CAFile, "kube-ca-file", "", "the API server's CA `file`")
		f.StringVar(&connection.TLSServerName, "kube-tls-server-name", "", "the `name` in the API server's certificate")
		f.BoolVar(&connection.InsecureSkipTLSVerify, "kube-insecure-skip-tls-verify", false,
			"do not check the API server's certificate")
		f.StringVar(&connection.AsUser, "kube-as-user", "", "the `user` to act as")
		f.StringArrayVar(&connection.AsGroups, "kube-as-group", nil, "a `group` to act as (repeatable)")
	})
	completeContext := func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return helmenv.Contexts(connection.Kubeconfig), cobra.ShellCompDirectiveNoFileComp
	}
	must(cmd.RegisterFlagCompletionFunc("kube-context", completeContext))
	acceptGlobalFlags(cmd)
}

// inherit gives the connection and the namespace the defaults that Helm's variables hold.
func (a *app) inherit(cmd *cobra.Command, spec *plan.Target, namespace *string) {
	a.Env.ApplyConnection(cmd.Flags())
	if spec.Blank || spec.Snapshot != "" {
		spec.Connection = plan.Connection{}
	}
	if *namespace == "" {
		*namespace, _ = a.Env.Namespace()
	}
}

// inheritNamespace fills in a namespace that was chosen through Helm, as opposed to Helm's default.
func inheritNamespace(env helmenv.Env, namespace *string) {
	if inherited, chosen := env.Namespace(); chosen && *namespace == "" {
		*namespace = inherited
	}
}
