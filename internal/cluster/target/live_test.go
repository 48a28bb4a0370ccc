package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// manyConfigMaps fills more than two pages.
const manyConfigMaps = 2*bulkyPageSize + 5

func TestLive(t *testing.T) {
	objects := testenv.Objects(t, widgetCRD, readerRole)
	for i := range manyConfigMaps {
		objects = append(objects, testenv.Objects(t, fmt.Sprintf(
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: c%03d, namespace: default,
  labels: {digit: d%d}}, data: {a: b}}`, i, i%10))...)
	}
	s := testenv.Sandbox(t, sandbox.Options{
		OpenAPI: true, ServiceCIDRs: []string{"10.43.0.0/16"},
		Seed: func(context.Context) ([]sandbox.Object, error) { return objects, nil },
	})
	for name, test := range map[string]func(*testing.T, *proxy){
		"facts": func(t *testing.T, p *proxy) { testFacts(t, p, s) },
		"get":   testGet, "list": testList, "rights": testRights,
		"only reads": testOnlyReads, "credential plugin": testCredentialPlugin,
		"built-in schemas": testBuiltInSchemas, "custom schemas": testCustomSchemas,
		"passing faults": testPassingFaults, "lasting faults": testLastingFaults, "expired token": testExpiredToken,
		"legacy discovery": testLegacyDiscovery,
	} {
		t.Run(name, func(t *testing.T) { test(t, newProxy(t, s)) })
	}
}

func testFacts(t *testing.T, p *proxy, s *sandbox.Sandbox) {
	facts := p.open(t, "").Facts()
	if facts.Kind != Live || facts.Description != "context test" || facts.Namespace != "default" ||
		facts.Minor != s.Minor() ||
		!slices.Equal(facts.ServiceCIDRs, []string{"10.43.0.0/16"}) || facts.ServiceCIDRsGuessed ||
		!slices.Equal(facts.Credentials, []string{p.config.BearerToken}) {
		t.Errorf("got %+v", facts)
	}
	if count := p.count(""); count != 4 {
		t.Errorf("Open took %d requests: %v", count, p.requests)
	}
	groups, lists, err := discovery.NewDiscoveryClientForConfigOrDie(s.Config()).ServerGroupsAndResources()
	must(t, err)
	if !reflect.DeepEqual(groups, facts.Groups) {
		t.Errorf("the groups are %v, and client-go's %v", facts.Groups, groups)
	}
	for _, list := range lists {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, want := range list.APIResources {
			if got, _ := facts.Serves(groupVersion.WithResource(want.Name)); !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	}
	resource, _, _ := facts.ResourceFor(schema.GroupKind{Group: "example.com", Kind: "Widget"})
	if resource.String() != "example.com/v2, Resource=widgets" {
		t.Errorf("Widget is at %v", resource)
	}

	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "servicecidrs") && answer(w, http.StatusNotFound)
	})
	if old := p.open(t, "").Facts(); !slices.Equal(old.ServiceCIDRs, facts.ServiceCIDRs) || !old.ServiceCIDRsGuessed {
		t.Errorf("with no ServiceCIDR the ranges are %v", old.ServiceCIDRs)
	}
}

func testGet(t *testing.T, p *proxy) {
	reader := p.open(t, "reader")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			object, err := reader.Get(t.Context(), configMapsV1, "default", "c001")
			if err != nil || object.Object["data"] == nil {
				t.Errorf("got %v, %v", object, err)
			}
		})
	}
	callers.Wait()
	if count := p.count("c001"); count != 1 {
		t.Errorf("asked %d times", count)
	}
	for _, name := range []string{"absent", "", "..", "c001/status", "c001?watch=1"} {
		if object, err := reader.Get(t.Context(), configMapsV1, "default", name); object != nil || err != nil {
			t.Errorf("%q: got %v, %v", name, object, err)
		}
	}
	_, err := reader.Get(t.Context(), secretsV1, "default", "s")
	if !errors.Is(err, ErrUnreadable) || !apierrors.IsForbidden(err) {
		t.Errorf("a forbidden Get gives %v", err)
	}
	if _, err := All(t.Context(), reader, Query{Resource: configMapsV1}); !errors.Is(err, ErrUnreadable) {
		t.Errorf("a forbidden List gives %v", err)
	}
}

func testList(t *testing.T, p *proxy) {
	admin := p.open(t, "")
	for query, want := range map[Query]int{
		{Resource: configMapsV1, Namespace: "default"}:                                   manyConfigMaps,
		{Resource: configMapsV1, LabelSelector: "digit=d9", MetadataOnly: true}:          manyConfigMaps / 10,
		{Resource: schema.GroupVersionResource{Version: "v1", Resource: "nonexistents"}}: 0,
	} {
		objects, err := All(t.Context(), admin, query)
		must(t, err)
		if len(objects) != want || !slices.IsSorted(keys(objects)) {
			t.Errorf("%v: got %v", query, keys(objects))
		}
		for _, object := range objects {
			if object.GetAPIVersion() != "v1" || object.GetKind() != "ConfigMap" ||
				(object.Object["data"] == nil) != query.MetadataOnly {
				t.Fatalf("%v: got %v", query, object)
			}
		}
	}
}

func testRights(t *testing.T, p *proxy) {
	rights := p.open(t, "reader").Rights()
	user, err := rights.User(t.Context())
	must(t, err)
	if user.Username != "reader" || !slices.Contains(user.Groups, "system:authenticated") {
		t.Errorf("the user is %v", user)
	}
	for namespace, granted := range map[string]bool{"default": true, "": false} {
		rules, err := rights.Rules(t.Context(), namespace)
		must(t, err)
		listed := slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Resources, "configmaps")
		})
		hasURLs := slices.ContainsFunc(rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.NonResourceURLs, "/version")
		})
		allowed, err := rights.Allows(t.Context(), authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: "get", Resource: "configmaps",
		})
		must(t, err)
		if listed != granted || allowed != granted || hasURLs != (namespace == "") {
			t.Errorf("in %q: allowed is %t, by %v", namespace, allowed, rules)
		}
	}
}

func testOnlyReads(t *testing.T, p *proxy) {
	client := p.open(t, "").(*live).client
	before := p.count("")
	const pod = "/api/v1/namespaces/default/pods/p"
	for _, line := range []string{
		"POST /api/v1/namespaces", "PUT " + pod, "PATCH " + pod, "DELETE " + pod,
		"POST /apis/authorization.k8s.io/v1/subjectaccessreviews",
		"POST /apis/example.com/v1/selfsubjectreviews", "DELETE /apis/authentication.k8s.io/v1/selfsubjectreviews",
		"GET " + pod + "/exec", "GET " + pod + "/proxy/x", "GET " + pod + "/../p/attach", "GET /api/v1/proxy/nodes/n",
		"GET /api/v1/pods?watch=true", "GET /api/v1/watch/pods", "GET " + pod + " SPDY/3.1",
	} {
		words := append(strings.Fields(line), "")
		request, err := http.NewRequestWithContext(t.Context(), words[0], p.config.Host+words[1], nil)
		must(t, err)
		request.Header.Set("Upgrade", words[2])
		if _, err := client.http.Do(request); !errors.Is(err, errNotARead) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	if count := p.count("") - before; count != 0 {
		t.Errorf("%d of them reached the target", count)
	}
}

func testCredentialPlugin(t *testing.T, p *proxy) {
	const version = "client.authentication.k8s.io/v1"
	token := p.config.BearerToken
	p.config.BearerToken, p.config.ExecProvider = "", &clientcmdapi.ExecConfig{
		APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo",
		Args: []string{fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, version, token)},
	}
	if credentials := p.open(t, "").Facts().Credentials; !slices.Contains(credentials, token) {
		t.Error("the plugin's token is not among the credentials")
	}
}
