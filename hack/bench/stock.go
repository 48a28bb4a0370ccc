package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// egressFormat sends every outgoing call of the server to a socket that does not exist.
const egressFormat = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
  - {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: stock
clusters: [{name: stock, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: stock, context: {cluster: stock, user: admin}}]
`

// stockCluster is a stock etcd and kube-apiserver with the flags that they need to run on loopback.
type stockCluster struct {
	dir     string
	client  rest.Interface
	servers []*background
}

func (r *runner) stockRecipe(chart string, objects []object) *contender {
	note := "etcd and kube-apiserver on their defaults"
	if r.rbac {
		note += " but with RBAC"
	}
	install := "helm install"
	if hangsOnHooks(objects) {
		install += " --no-hooks"
	}
	return &contender{
		name: "stock recipe", note: note + ", `/readyz`, `" + install + "`, kill",
		missing: missing(r.tools.helm, r.tools.etcd, r.tools.apiserver),
		run: func(ctx context.Context, processes *tree) error {
			return r.withInstalled(ctx, processes, chart, objects, func(*stockCluster) error { return nil })
		},
	}
}

// withInstalled boots a stock cluster, installs the chart, calls use and kills the cluster.
func (r *runner) withInstalled(
	ctx context.Context, processes *tree, chart string, objects []object, use func(*stockCluster) error,
) error {
	dir, err := os.MkdirTemp(r.dir, "stock-")
	if err != nil {
		return err
	}
	cluster := &stockCluster{dir: dir}
	defer cluster.kill()
	if err := r.launch(ctx, processes, cluster); err != nil {
		return err
	}
	if err := cluster.awaitReady(ctx); err != nil {
		return err
	}
	args := []string{"install", releaseName, chart, "--kubeconfig", cluster.file("kubeconfig")}
	if hangsOnHooks(objects) {
		args = append(args, "--no-hooks")
	}
	if _, err := processes.output(r.command(ctx, r.tools.helm, args...)); err != nil {
		return err
	}
	return use(cluster)
}

func (r *runner) launch(ctx context.Context, processes *tree, c *stockCluster) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcdURL, peerURL := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	// The server makes its own certificate while it boots, so there is none to trust beforehand.
	config := &rest.Config{Host: "https://127.0.0.1:" + ports[2], BearerToken: rand.Text(), QPS: -1}
	config.Insecure = true
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	c.client = client.RESTClient()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if err := writeFiles(c.dir, map[string]string{
		"accounts.key": string(key),
		"tokens.csv":   config.BearerToken + ",admin,admin,system:masters\n",
		"egress.yaml":  fmt.Sprintf(egressFormat, c.file("no-egress")),
		"kubeconfig":   fmt.Sprintf(kubeconfigFormat, config.Host, config.BearerToken),
	}); err != nil {
		return err
	}

	etcd := r.command(ctx, r.tools.etcd, "--data-dir", c.file("etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL, "--listen-peer-urls", peerURL)
	apiserver := r.command(ctx, r.tools.apiserver,
		"--etcd-servers", etcdURL, "--cert-dir", c.file("certs"), "--token-auth-file", c.file("tokens.csv"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--secure-port", ports[2], "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file", c.file("accounts.key"),
		"--service-account-signing-key-file", c.file("accounts.key"),
		"--egress-selector-config-file", c.file("egress.yaml"), "--allow-privileged")
	if r.rbac {
		apiserver.Args = append(apiserver.Args, "--authorization-mode=RBAC")
	}
	for _, cmd := range []*exec.Cmd{etcd, apiserver} {
		server, err := processes.background(cmd)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	return nil
}

func (c *stockCluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c *stockCluster) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		_, unready := c.get(ctx, "/readyz")
		if unready == nil {
			return nil
		}
		for _, server := range c.servers {
			select {
			case <-server.ended:
				return server.err
			default:
			}
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("wait for the stock server: %w: %w", err, unready)
		}
	}
}

func (c *stockCluster) get(ctx context.Context, path string) ([]byte, error) {
	return c.client.Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
}

func (c *stockCluster) kill() {
	for _, server := range slices.Backward(c.servers) {
		server.stop(os.Kill)
	}
	os.RemoveAll(c.dir)
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
