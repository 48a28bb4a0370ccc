package rehearsal

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

func TestRequestsDoNotGrowWithTheTargetsCRDs(t *testing.T) {
	cluster := testenv.Sandbox(t, sandbox.Options{OpenAPI: true})
	upstream, err := url.Parse(cluster.Config().Host)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.Transport, err = rest.TransportFor(cluster.Config())
	must(t, err)
	var mutex sync.Mutex
	var paths []string
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		paths = append(paths, r.URL.Path)
		mutex.Unlock()
		forward.ServeHTTP(w, r)
	}))
	defer front.Close()

	request := plan.Plan{Ops: []plan.Op{deployOf(templates(widget("big")).chart(t), 3, plan.Checked)}}
	request.Cluster.Target.Connection.Kubeconfig = testenv.Kubeconfig(t, &rest.Config{Host: front.URL})
	requestsWith := func(crds ...string) []string {
		objects := testenv.Objects(t, crds...)
		install(t, cluster, objects)
		if result := newSession(t).check(t, request); faults(result) != "invalid-object" {
			t.Errorf("the target's CRD did not judge: %s", asJSON(t, result))
		}
		mutex.Lock()
		defer mutex.Unlock()
		defer func() { paths = nil }()
		return slices.Sorted(slices.Values(paths))
	}

	few := requestsWith(widgets("type: integer"))
	var others []string
	for i := range 60 {
		text := crdText(fmt.Sprintf("things%d", i), fmt.Sprintf("Thing%d", i), "Namespaced", "type: string")
		others = append(others,
			strings.ReplaceAll(text, "example.com", []string{"example.com", fmt.Sprintf("g%d.example.com", i)}[i%2]))
	}
	if many := requestsWith(others...); !slices.Equal(few, many) {
		t.Errorf("with one CRD: %v\nwith many: %v", few, many)
	}
}

func install(t *testing.T, cluster *sandbox.Sandbox, crds []sandbox.Object) {
	objects := make([]*apiextensionsv1.CustomResourceDefinition, len(crds))
	for i, crd := range crds {
		objects[i] = &apiextensionsv1.CustomResourceDefinition{}
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, objects[i]))
	}
	log.SetLogger(klog.Background())
	config := rest.CopyConfig(cluster.Config())
	config.QPS = -1
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: objects, MaxTime: time.Minute})
	must(t, err)
}
