package render

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Helm is one major version of Helm. It runs one call at a time, and keeps the CRDs that it has
// parsed for the next.
type Helm interface {
	// Version is the linked SDK's, such as "3.22.1".
	Version() string
	// Load fetches a chart and reads its values. A *LoadError is the chart's or the values' fault.
	Load(ctx context.Context, source Source, values Values, log io.Writer) (*Chart, error)
	// CRDs returns the objects in crds/ of the chart and its enabled subcharts.
	CRDs(chart *Chart) ([]*Object, error)
	// Deploy does what "helm upgrade --install" does. Helm's own failures are in the Run; an
	// error means that the run could not be made.
	Deploy(ctx context.Context, cluster Cluster, chart *Chart, options Options) (*Run, error)
}

// Lifecycle is what Helm does with a release that is stored. Each Helm of New is one too. As with
// Deploy, Helm's own failures are in the Run.
type Lifecycle interface {
	// Rollback does what "helm rollback" does.
	Rollback(ctx context.Context, cluster Cluster, options Options, revision int) (*Run, error)
	// Uninstall does what "helm uninstall" does.
	Uninstall(ctx context.Context, cluster Cluster, options Options) (*Run, error)
	// Test creates the hooks that "helm test" does.
	Test(ctx context.Context, cluster Cluster, options Options) (*Run, error)
}

// Cluster is what Helm talks to.
type Cluster struct {
	Config *rest.Config
	// Lookup serves the templates' lookup function. It defaults to Config.
	Lookup *rest.Config
	// Discovery gives .Capabilities. With Mapper, it defaults to asking Config's server.
	Discovery discovery.CachedDiscoveryInterface
	// Mapper must know a CRD's kinds once the CRD is written.
	Mapper meta.RESTMapper
	// ValidatesFields says that the server checks field names itself, as 1.25 and newer do.
	// Helm finds that out from the OpenAPI documents, which is slow.
	ValidatesFields bool
	// Publisher may be nil, if the server's OpenAPI document has all the cluster's kinds.
	Publisher Publisher
	// Disposable says that nothing will read the release afterwards, and that the user may update
	// its record. An install then leaves out that update, whose failure Helm would only log.
	Disposable bool
	// Observer must see each new CRD served before its kind is written. With none, Deploy does.
	Observer Observer
	// PostRenderer may be nil. It takes the place of the program or the plugin that the Options name.
	PostRenderer PostRenderer
	// Log receives Helm's debug log. It may be nil.
	Log io.Writer
}

// PostRenderer edits what Helm has rendered, in this process.
type PostRenderer interface {
	Run(manifest *bytes.Buffer) (*bytes.Buffer, error)
}

// Observer follows a run as it goes. Its methods are called one at a time, and an error from any
// of them ends the run.
type Observer interface {
	// Built is told of objects that Helm has parsed, before Helm reads or writes any of them.
	Built(ctx context.Context, objects []*Object) error
	// Before may set the step's Skipped and Alone, and edit its Sent.
	Before(ctx context.Context, step *Step) error
	// After returns true to have a refused step tried again.
	After(ctx context.Context, step *Step) (again bool, err error)
	// Await stands for Helm's waiting: for a hook, or under --wait for the release's objects.
	Await(ctx context.Context, steps []*Step) error
}

// RefusalObserver is an Observer that is also told of the refusals that After does not see: a
// failure to build or adopt, and that of the last write to an install's record.
type RefusalObserver interface {
	Observer
	Refused(ctx context.Context, step *Step) error
}

// sdk is what differs between the majors.
type sdk interface {
	module() string
	// locate returns the chart's path on this machine, once it has been downloaded.
	locate(source Source, log io.Writer) (string, error)
	// downloader returns nil for a scheme that neither Helm nor one of its plugins knows.
	downloader(source Source, scheme string) download
	// read returns the chart's files, even if they make no valid chart.
	read(path string) ([]File, parsedChart, error)
	parse(files []File) (parsedChart, error)
	// mergeValues leaves out --set-file and --set-literal.
	mergeValues(values Values, files []File) (map[string]any, error)
	// manage runs an action of Lifecycle.
	manage(d *deployment) error
}

// parsedChart is a chart in an SDK's own type. Helm changes it, so it serves one deploy.
type parsedChart interface {
	name() string
	version() string
	setVersion(version string)
	checkDependencies() error
	enableSubcharts(values map[string]any) error
	// sources are the templates and crds/ files, by the names that Helm gives them.
	sources() (templates, crds []File)
	// contents are the files and the default values of the chart and of each subchart.
	contents() (size int64, defaults []map[string]any)
	schemas() [][]byte
	part() *Part
	deploy(d *deployment, values map[string]any) error
	// template runs the engine alone, as an install would.
	template(d *deployment, values map[string]any) (map[string]string, error)
	// preview gives the run its ways to render as an install would, on a cluster that has just these capabilities.
	preview(d *deployment, values map[string]any, on Capabilities) error
	// offline runs an install that has no cluster.
	offline(d *deployment, values map[string]any, on Capabilities) error
}

type helm struct {
	sdk   sdk
	cache *parseCache
}

// New returns Helm 3 or Helm 4.
func New(major int) (Helm, error) {
	switch major {
	case 3:
		return &helm{sdk: helm3{}, cache: &parseCache{}}, nil
	case 4:
		return &helm{sdk: helm4{}, cache: &parseCache{}}, nil
	}
	return nil, fmt.Errorf("there is Helm 3 and Helm 4, but no Helm %d", major)
}

func (h *helm) Version() string {
	if build, found := debug.ReadBuildInfo(); found {
		for _, module := range build.Deps {
			if module.Path == h.sdk.module() {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return strings.TrimPrefix(h.sdk.module(), "helm.sh/helm/v")
}
