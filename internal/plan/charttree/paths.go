package charttree

import "path/filepath"

// Canonical makes a path absolute and resolves its links, as far as it exists.
func Canonical(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	parent := filepath.Dir(absolute)
	if parent == absolute {
		return absolute
	}
	return filepath.Join(Canonical(parent), filepath.Base(absolute))
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Inside returns a path relative to a repository's root, if it is in there. It leaves the links inside
// the repository as they are, as an earlier commit may have them lead elsewhere.
func Inside(root, path string) (relative string, found bool) {
	root = Canonical(root)
	absolute, _ := filepath.Abs(path)
	for dir := absolute; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if Canonical(dir) == root {
			relative, _ = filepath.Rel(dir, absolute)
			return relative, true
		}
	}
	relative, _ = filepath.Rel(root, Canonical(path))
	return relative, filepath.IsLocal(relative)
}
