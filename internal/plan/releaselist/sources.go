package releaselist

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/chartcheck/chartcheck/render"
)

// Sources has the folder that serves each URL, and the addresses below it.
type Sources map[string]string

// ParseSources reads flags of the form URL=FOLDER.
func ParseSources(flags []string) (Sources, error) {
	sources := Sources{}
	for _, flag := range flags {
		address, folder, _ := strings.Cut(flag, "=")
		if !strings.Contains(address, "://") || folder == "" {
			return nil, fmt.Errorf("--source %s: give URL=FOLDER", flag)
		} else if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("--source %s: %s is not a folder", flag, folder)
		}
		sources[strings.TrimSuffix(address, "/")] = folder
	}
	return sources, nil
}

// served is a chart to look for in a folder.
type served struct {
	folder, name, version string
}

// folderOf takes the longest URL that fits.
func (s Sources) folderOf(source render.Source) (_ served, found bool) {
	address := source.Ref
	if source.Repo != "" {
		address = strings.TrimSuffix(source.Repo, "/") + "/" + source.Ref
	}
	untagged, _, _ := strings.Cut(path.Base(address), "@")
	name, tag, _ := strings.Cut(untagged, ":")
	version := cmp.Or(source.Version, tag)
	if version == "" && source.Devel {
		version = ">0.0.0-0"
	}
	for prefix := strings.TrimSuffix(address, path.Base(address)) + name; strings.Contains(prefix, "://"); {
		if folder, found := s[prefix]; found {
			return served{folder, name, version}, true
		}
		prefix = prefix[:strings.LastIndex(prefix, "/")]
	}
	return served{}, false
}

// Find is a render.Mirror.
func (s Sources) Find(source render.Source) (string, error) {
	folder, isServed := s.folderOf(source)
	if !isServed {
		return "", nil
	} else if folder.version == "" && strings.Contains(path.Base(source.Ref), "@") {
		return "", errors.New("--source cannot tell a chart by its digest; give its version too")
	}
	return folder.find()
}

// find chooses among the folder's charts and archives as Helm does among a repository's.
func (s served) find() (string, error) {
	paths, err := s.candidates()
	if err != nil {
		return "", err
	}
	index := repo.NewIndexFile()
	for _, path := range paths {
		if filepath.Base(path) == s.name && isFile(path) {
			return path, nil
		}
		loaded, err := loader.Load(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		listed := &repo.ChartVersion{Metadata: loaded.Metadata, URLs: []string{path}}
		index.Entries[loaded.Name()] = append(index.Entries[loaded.Name()], listed)
	}
	index.SortEntries()
	listed, err := index.Get(s.name, s.version)
	if err != nil {
		return "", fmt.Errorf("%s, which --source names, does not have it", s.folder)
	}
	return listed.URLs[0], nil
}

// candidates are the charts of that name, libraries too, and the archives that may hold one.
func (s served) candidates() (paths []string, _ error) {
	err := fs.WalkDir(os.DirFS(s.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(s.folder, name)
		if strings.HasPrefix(entry.Name(), s.name) && strings.HasSuffix(name, ".tgz") {
			paths = append(paths, path)
		}
		metadata, notChart := chartutil.LoadChartfile(filepath.Join(path, chartutil.ChartfileName))
		if notChart == nil && metadata.Name == s.name {
			paths = append(paths, path)
		}
		if entry.IsDir() && (notChart == nil || name != "." && strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		return nil
	})
	return paths, err
}
