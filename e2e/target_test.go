package e2e

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/e2e/parity"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// target is a sandbox that plays the user's cluster. Scripts reach it through a proxy that notices writes.
type target struct {
	*parity.Cluster
	proxy *rest.Config
	// user is whom $KUBECONFIG acts as, if not an administrator.
	user string

	mutex       sync.Mutex
	writes      []string
	unpublished []string
}

// target newest|oldest starts a cluster of that embedded minor, and sets $KUBECONFIG and $MINOR.
func (s *scenario) startTarget(args []string) {
	minor := s.server.newest
	if args[0] == "oldest" {
		minor = s.server.oldest
	}
	// Vendors add a suffix to the version.
	options, version := s.server.options(minor), sandbox.EmbeddedVersion(minor)
	version.GitVersion += "-vendor.7"
	options.Version = &version
	started, err := parity.Start(s.t.Context(), options)
	s.Check(err)
	s.t.Cleanup(func() {
		if err := started.Stop(); err != nil {
			s.t.Error(err)
		}
	})
	cluster := &target{Cluster: started}
	transport, err := rest.TransportFor(cluster.Config())
	s.Check(err)
	address, err := url.Parse(cluster.Config().Host)
	s.Check(err)
	server := httptest.NewTLSServer(&httputil.ReverseProxy{
		Transport: transport, ModifyResponse: cluster.editOpenAPI, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(request *httputil.ProxyRequest) {
			cluster.noteWrite(request.In)
			request.SetURL(address)
			request.Out.Header.Del("Authorization")
			request.Out.Header.Del("Accept-Encoding")
		},
	})
	s.t.Cleanup(server.Close)
	cluster.proxy = &rest.Config{Host: server.URL, BearerToken: "token-that-the-proxy-drops"}
	cluster.proxy.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.target = cluster
	s.Setenv("KUBECONFIG", testenv.Kubeconfig(s.t, cluster.proxy))
	s.Setenv("MINOR", strconv.Itoa(minor))
}

// user NAME points $KUBECONFIG at the target as that user.
func (s *scenario) user(args []string) {
	s.Check(s.target.SettleRights(s.t.Context()))
	s.Check(s.target.AwaitPublished(s.t.Context()))
	config := rest.CopyConfig(s.target.proxy)
	config.Impersonate.UserName, s.target.user = args[0], args[0]
	s.Setenv("KUBECONFIG", testenv.Kubeconfig(s.t, config))
}

// unpublish FIELD... takes fields out of the target's OpenAPI documents, as if it were too old for them.
func (s *scenario) unpublish(args []string) {
	s.target.mutex.Lock()
	defer s.target.mutex.Unlock()
	s.target.unpublished = args
}

func (t *target) editOpenAPI(response *http.Response) error {
	if !strings.HasPrefix(response.Request.URL.Path, "/openapi/v3/") {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, field := range t.unpublished {
		// A name of the same length keeps Content-Length true.
		body = bytes.ReplaceAll(body, []byte(`"`+field+`":`), []byte(`"`+strings.ToUpper(field)+`":`))
	}
	err = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

func (t *target) noteWrite(request *http.Request) {
	if request.Method == http.MethodGet || strings.Contains(request.URL.Path, "/selfsubject") {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.writes = append(t.writes, request.Method+" "+request.URL.Path)
}

func (t *target) takeWrites() []string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	writes := t.writes
	t.writes = nil
	return writes
}
