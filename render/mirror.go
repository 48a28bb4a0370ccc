package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/repo"
	"sigs.k8s.io/yaml"
)

// Mirror returns the folder or archive that stands in for a remote chart, or "" if none does. It may be nil.
type Mirror func(Source) (path string, err error)

// mirrored has the content at each address that Helm is not to ask the network for.
type mirrored map[string][]byte

// dependenciesOf gives a chart's dependencies as their repositories would, so that Helm still
// resolves them and checks the lock file.
func (m Mirror) dependenciesOf(parent *chart.Chart, source Source, scratch string) (mirrored, error) {
	contents, indexes, wanted := mirrored{}, map[string]*repo.IndexFile{}, parent.Metadata.Dependencies
	if parent.Lock != nil && !source.DependencyUpdate {
		wanted = parent.Lock.Dependencies
	}
	for i := 0; m != nil && i < len(wanted); i++ {
		address := wanted[i].Repository
		source.Repo = ""
		added, _ := AddedRepository(source, strings.TrimPrefix(strings.TrimPrefix(address, "@"), "alias:"))
		address = strings.TrimSuffix(cmp.Or(added.Repo, address), "/")
		path, err := m(Source{Repo: address, Ref: wanted[i].Name, Version: wanted[i].Version})
		if err == nil && path != "" {
			if indexes[address] == nil {
				indexes[address] = repo.NewIndexFile()
			}
			err = contents.publish(path, address, indexes[address], scratch)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", wanted[i].Name, wanted[i].Version, err)
		}
	}
	return contents, nil
}

// publish adds a chart under its names in a repository and in a registry.
func (contents mirrored) publish(path, address string, index *repo.IndexFile, scratch string) error {
	loaded, err := loader.Load(path)
	if err != nil {
		return err
	}
	archive, err := chartutil.Save(loaded, scratch)
	if err != nil {
		return err
	}
	data, readErr := os.ReadFile(archive)
	contents[address+"/"+filepath.Base(archive)] = data
	contents[address+"/"+loaded.Name()+":"+loaded.Metadata.Version] = data
	addErr := index.MustAdd(loaded.Metadata, filepath.Base(archive), "", digestOf(data))
	contents[address+"/index.yaml"], err = yaml.Marshal(index)
	return errors.Join(readErr, addErr, err)
}

// ahead puts the contents in front of what the providers would download.
func (contents mirrored) ahead(providers getter.Providers) getter.Providers {
	var schemes []string
	for address := range contents {
		schemes = append(schemes, schemeOf(address))
	}
	return slices.Insert(slices.Clone(providers), 0, getter.Provider{
		Schemes: schemes,
		New:     func(...getter.Option) (getter.Getter, error) { return mirrorGetter{contents, providers}, nil },
	})
}

type mirrorGetter struct {
	contents mirrored
	others   getter.Providers
}

func (g mirrorGetter) Get(address string, options ...getter.Option) (*bytes.Buffer, error) {
	if data, isMirrored := g.contents[address]; isMirrored {
		return bytes.NewBuffer(data), nil
	}
	remote, err := g.others.ByScheme(schemeOf(address))
	if err != nil {
		return nil, err
	}
	return remote.Get(address, options...)
}
