package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// FileName is what Discover looks for.
const FileName = "chartcheck.yaml"

const maxFileBytes = 1 << 20

// Discover loads the nearest chartcheck.yaml in dir or above it, going no higher than the repository's root.
// It returns an empty Config when there is none.
func Discover(dir string, rules []string) (*Config, error) {
	for _, path := range Places(dir) {
		switch _, err := os.Lstat(path); {
		case err == nil:
			return Load(fromWorkDir(path), rules)
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("look for %s: %w", FileName, err)
		}
	}
	return &Config{}, nil
}

// Places lists the files that Discover tries, the nearest first.
func Places(dir string) (paths []string) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	for ; ; dir = filepath.Dir(dir) {
		paths = append(paths, filepath.Join(dir, FileName))
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || filepath.Dir(dir) == dir {
			return paths
		}
	}
}

// Load reads the file at path. Its ignore entries may name any of rules. A fault in it is reported as file:line.
func Load(path string, rules []string) (*Config, error) {
	return LoadAs(path, path, rules)
}

// LoadAs is Load for a copy of the file, such as one from an earlier commit.
func LoadAs(copied, path string, rules []string) (*Config, error) {
	file, err := os.Open(copied)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return parse(path, content, rules)
}

func parse(path string, content []byte, rules []string) (*Config, error) {
	d := &decoder{config: Config{Path: path}, chartPaths: map[string]bool{}, rules: rules}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(path, err)
		}
		switch {
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			d.fail(document.Content[0], "this is a second YAML document; put all settings in one")
			return nil, d.err
		default:
			root = document.Content[0]
		}
	}
	if root != nil {
		d.document(root)
	}
	if d.err != nil {
		return nil, d.err
	}
	return &d.config, nil
}

var parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxError words the YAML parser's errors like the others.
func syntaxError(place string, cause error) error {
	parts := parserMessage.FindStringSubmatch(cause.Error())
	if parts[1] != "" {
		place += ":" + parts[1]
	}
	return fmt.Errorf("%s: not valid YAML: %s", place, parts[2])
}

// fromWorkDir makes an absolute path relative to the working folder, where that can be done.
func fromWorkDir(path string) string {
	workDir, err := os.Getwd()
	if err != nil {
		return path
	}
	relative, err := filepath.Rel(workDir, path)
	// When the working folder was entered through a link, ".." leads elsewhere than it reads.
	if err != nil || !samePath(filepath.Dir(relative), filepath.Dir(path)) {
		return path
	}
	return relative
}
