package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// assumptions are what --crds and --objects hold.
type assumptions struct {
	manifests []mirror.Manifest
	// empty are the --objects that hold nothing, as from a command that has failed.
	empty []string
	// lenders has the chart that each borrowed CRD is from, by the CRD's name.
	lenders map[string]string
}

func readAssumed(ctx context.Context, helm render.Helm, cluster plan.Cluster) (all assumptions, _ error) {
	given := func(path string) string { return cmp.Or(cluster.Piped[path], path) }
	for _, path := range cluster.CRDs {
		crds, err := readCRDs(ctx, helm, path)
		if err != nil {
			return all, fmt.Errorf("--crds %s: %w", given(path), err)
		}
		all.manifests = append(all.manifests, crds...)
	}
	for _, path := range cluster.Objects {
		objects, err := readManifests(path)
		if err != nil {
			return all, fmt.Errorf("--objects %s: %w", given(path), err)
		} else if all.manifests = append(all.manifests, objects...); len(objects) == 0 {
			all.empty = append(all.empty, given(path))
		}
	}
	for i, manifest := range all.manifests {
		all.manifests[i].File = given(manifest.File)
	}
	return all, nil
}

// CheckAssumed reads the files of --crds and --objects, each once. It leaves out charts, whose templates
// must run in a worker.
func CheckAssumed(ctx context.Context, clusters []plan.Cluster) error {
	var all plan.Cluster
	for _, cluster := range clusters {
		all.CRDs, all.Objects = append(all.CRDs, cluster.CRDs...), append(all.Objects, cluster.Objects...)
		all.Piped = cluster.Piped
	}
	all.CRDs = slices.DeleteFunc(sets.List(sets.New(all.CRDs...)), isChart)
	all.Objects = sets.List(sets.New(all.Objects...))
	_, err := readAssumed(ctx, nil, all)
	return err
}

func isChart(path string) bool {
	_, err := os.Stat(filepath.Join(path, "Chart.yaml"))
	return err == nil || strings.HasSuffix(path, ".tgz") || strings.HasPrefix(path, "oci://")
}

func readCRDs(ctx context.Context, helm render.Helm, path string) (manifests []mirror.Manifest, err error) {
	if isChart(path) {
		manifests, err = crdsOfChart(ctx, helm, path)
	} else {
		manifests, err = readManifests(path)
	}
	manifests = slices.DeleteFunc(manifests, func(m mirror.Manifest) bool {
		return m.Object.GetKind() != "CustomResourceDefinition"
	})
	if err == nil && len(manifests) == 0 {
		return nil, errors.New("it holds no CRD")
	}
	return manifests, err
}

// crdsOfChart takes crds/, and the CRDs that the templates give with the chart's own values.
func crdsOfChart(ctx context.Context, helm render.Helm, ref string) (manifests []mirror.Manifest, _ error) {
	chart, err := helm.Load(ctx, render.Source{Ref: ref}, render.Values{}, nil)
	if err != nil {
		// It is not the chart under test, so its faults are not findings.
		return nil, errors.New(err.Error())
	}
	objects, err := helm.CRDs(chart)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	templated, err := render.TemplatedCRDs(chart)
	if err != nil {
		return nil, fmt.Errorf("rendering its CRDs with its default values: %w", err)
	}
	for _, object := range append(objects, templated...) {
		manifests = append(manifests, mirror.Manifest{File: object.Template, Object: object.Stated})
	}
	return manifests, nil
}

// readManifests reads a file, or the YAML and JSON files in and below a folder.
func readManifests(root string) (manifests []mirror.Manifest, _ error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	} else if !info.IsDir() {
		return readManifestFile(root)
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() ||
			!slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			return err
		}
		found, err := readManifestFile(filepath.Join(root, name))
		manifests = append(manifests, found...)
		return err
	})
	return manifests, err
}

func readManifestFile(path string) (manifests []mirror.Manifest, _ error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, err
	}
	// To YAML a CR alone ends a line too, but not to the reader that cuts the documents apart.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for number := 1; ; number++ {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return manifests, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", path, number, err)
		}
		object := &unstructured.Unstructured{}
		if len(raw) == 0 || string(raw) == "null" {
			continue
		} else if object.UnmarshalJSON(raw) != nil || object.GetAPIVersion() == "" {
			return nil, fmt.Errorf("%s, document %d: it is not an object with an apiVersion and a kind", path, number)
		}
		if !object.IsList() {
			manifests = append(manifests, mirror.Manifest{File: path, Object: object})
			continue
		}
		list, err := object.ToList()
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", path, number, err)
		}
		for i := range list.Items {
			manifests = append(manifests, mirror.Manifest{File: path, Object: &list.Items[i]})
		}
	}
}
