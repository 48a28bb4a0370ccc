package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/chartcheck/chartcheck/internal/plan/charttree"
)

// scope is the set of paths whose changes count. Only folders are watched, because a save by
// renaming replaces the file that a watch would be on. Folders are held with their links resolved.
type scope struct {
	watch   func(dir string) error
	watched map[string]bool
	// whole holds the folders in which every entry counts, and entries the single ones elsewhere.
	whole, entries map[string]bool
	// ancestors count only when they come or go.
	ancestors map[string]bool
	outputs   []string
}

func newScope(outputs []string, watch func(dir string) error) *scope {
	s := &scope{
		watch: watch, watched: map[string]bool{}, whole: map[string]bool{}, entries: map[string]bool{},
		ancestors: map[string]bool{},
	}
	for _, output := range outputs {
		if output != "" {
			s.outputs = append(s.outputs, resolveFolder(output))
		}
	}
	return s
}

// addInput also follows the folders on the way to a path, any of which may be replaced by another.
// That of a relative path starts at the working folder, wherever that is moved.
func (s *scope) addInput(path string) error {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir) && filepath.Base(dir) != ".."; dir = filepath.Dir(dir) {
		resolved := resolveFolder(dir)
		s.ancestors[resolved] = true
		if err := s.watchFolder(filepath.Dir(resolved)); err != nil {
			return err
		}
	}
	return s.add(path)
}

// add takes in a path, what it links to, and everything below it.
func (s *scope) add(path string) error {
	path = resolveFolder(path)
	if s.entries[path] {
		return nil
	}
	if err := s.addEntry(path); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil // Its folder tells when it appears.
	case info.IsDir():
		return s.addFolder(path)
	case info.Mode()&fs.ModeSymlink != 0:
		return s.add(charttree.LinkTarget(path))
	}
	return nil
}

// addEntry watches the path's folder, or the nearest one above it that exists.
func (s *scope) addEntry(path string) error {
	s.entries[path] = true
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil && dir != path {
		return s.addEntry(dir)
	}
	return s.watchFolder(dir)
}

func (s *scope) addFolder(dir string) error {
	if s.whole[dir] {
		return nil
	}
	s.whole[dir] = true
	if err := s.watchFolder(dir); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // The check reports a folder that cannot be read.
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !entry.Type().IsRegular() && s.holds(path) {
			if err := s.add(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scope) watchFolder(dir string) error {
	if s.watched[dir] {
		return nil
	}
	s.watched[dir] = true
	err := s.watch(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

func (s *scope) holds(path string) bool {
	if slices.Contains(s.outputs, path) {
		return false
	}
	return s.entries[path] || s.whole[filepath.Dir(path)] && !isNoise(filepath.Base(path))
}

// isNoise knows the working files of git, editors, and Helm's dependency update.
func isNoise(name string) bool {
	patterns := []string{
		".git", ".*.sw?", "*~", ".#*", "#*#", "4913",
		"*___jb_???___", "*.kate-swp", ".DS_Store", ".idea", "tmpcharts*",
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}

// resolveFolder makes a path absolute, and resolves the links before its last element.
func resolveFolder(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Join(charttree.Canonical(filepath.Dir(path)), filepath.Base(path))
}

func isFile(path string, matches func(fs.FileInfo) bool) bool {
	info, err := os.Stat(path)
	return err == nil && matches != nil && matches(info)
}
