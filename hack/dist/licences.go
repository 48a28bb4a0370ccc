package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(
	`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents)|[-_.]licen[cs]e(\.txt|\.md)?$`)

type module struct {
	Path, Version, Dir string
	Main               bool
}

// linkedModules maps each dependency to the folders of its linked packages.
func (r release) linkedModules(ctx context.Context) (map[module][]string, error) {
	output, err := r.goOutput(ctx, "list", "-deps", "-json=Dir,Module", mainPackage)
	if err != nil {
		return nil, err
	}
	modules := map[module][]string{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var linked struct {
			Dir    string
			Module *module
		}
		if err := decoder.Decode(&linked); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		if linked.Module != nil && !linked.Module.Main {
			modules[*linked.Module] = append(modules[*linked.Module], linked.Dir)
		}
	}
	return modules, nil
}

func (r release) stageLicences(ctx context.Context, dir string) error {
	modules, err := r.linkedModules(ctx)
	if err != nil {
		return err
	}
	output, err := r.goOutput(ctx, "env", "-json", "GOROOT", "GOVERSION")
	if err != nil {
		return err
	}
	var toolchain struct{ GOROOT, GOVERSION string }
	if err := json.Unmarshal(output, &toolchain); err != nil {
		return fmt.Errorf("read the output of go env: %w", err)
	}
	modules[module{Path: "go", Version: toolchain.GOVERSION, Dir: toolchain.GOROOT}] = nil

	var index []string
	for m, packages := range modules {
		files, err := licenceFiles(m, packages)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := copyFile(filepath.Join(m.Dir, file), filepath.Join(dir, m.Path, file)); err != nil {
				return err
			}
		}
		index = append(index, m.Path+" "+m.Version+"\n")
	}
	slices.Sort(index)
	return os.WriteFile(filepath.Join(dir, "modules.txt"), []byte(strings.Join(index, "")), 0o644)
}

// licenceFiles looks in the module's root and on the way to each package, where copied code keeps its own licence.
func licenceFiles(m module, packages []string) ([]string, error) {
	folders := map[string]bool{".": true}
	for _, dir := range packages {
		folder, err := filepath.Rel(m.Dir, dir)
		if err != nil {
			return nil, err
		}
		for ; !folders[folder]; folder = filepath.Dir(folder) {
			folders[folder] = true
		}
	}
	var files []string
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		entries, err := os.ReadDir(filepath.Join(m.Dir, folder))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && licenceName.MatchString(name) && filepath.Ext(name) != ".go" {
				files = append(files, filepath.Join(folder, name))
			}
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s %s has no licence file in %s, so it cannot be shipped", m.Path, m.Version, m.Dir)
	}
	return files, nil
}
