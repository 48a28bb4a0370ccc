package render

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/getter"
)

// readValueFiles reads each file once, as one may be a pipe.
func readValueFiles(source Source, values Values) ([]File, error) {
	files := make([]File, len(values.Files))
	for i, name := range values.Files {
		data, err := readValueFile(source, name, values.Stdin)
		if err != nil {
			return nil, fmt.Errorf("reading the values file: %w", err)
		}
		files[i] = File{Name: name, Data: data}
	}
	return files, nil
}

func readValueFile(source Source, name string, stdin []byte) ([]byte, error) {
	if strings.TrimSpace(name) == "-" {
		return stdin, nil
	}
	if address, err := url.Parse(name); err == nil && address.Scheme != "" {
		if remote, err := getter.All(source.settings()).ByScheme(address.Scheme); err == nil {
			data, err := remote.Get(name, getter.WithURL(name))
			if err != nil {
				return nil, err
			}
			return data.Bytes(), nil
		}
	}
	return os.ReadFile(name)
}

// readFiles hands files that are already read to Helm's own merging, as URLs of this scheme.
type readFiles []File

const readScheme = "chartcheck-read"

func (f readFiles) urls() []string {
	urls := make([]string, len(f))
	for i := range f {
		urls[i] = fmt.Sprintf("%s:%d", readScheme, i)
	}
	return urls
}

func (f readFiles) get(address string) (*bytes.Buffer, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(address, readScheme+":"))
	if err != nil || index < 0 || index >= len(f) {
		return nil, fmt.Errorf("no such file: %s", address)
	}
	return bytes.NewBuffer(f[index].Data), nil
}

// named puts the files' own names into an error.
func (f readFiles) named(err error) error {
	for i, address := range f.urls() {
		if err != nil && strings.Contains(err.Error(), address+":") {
			return renamedError{err, strings.Replace(err.Error(), address, f[i].Name, 1)}
		}
	}
	return err
}

type renamedError struct {
	cause error
	text  string
}

func (e renamedError) Error() string { return e.text }
func (e renamedError) Unwrap() error { return e.cause }
