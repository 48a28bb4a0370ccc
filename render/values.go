package render

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"
)

// valueReader reads each file of -f and --set-file once, as one may be a pipe or take a password.
type valueReader struct {
	sdk    sdk
	source Source
	values Values
	read   map[string][]byte
}

func newValueReader(major sdk, source Source, values Values) *valueReader {
	r := &valueReader{sdk: major, source: source, values: values, read: map[string][]byte{}}
	maps.Copy(r.read, values.Piped)
	return r
}

func (r *valueReader) file(name string) (data []byte, err error) {
	if strings.TrimSpace(name) == "-" {
		return r.values.Stdin, nil
	} else if data, isRead := r.read[name]; isRead {
		return data, nil
	}
	if remote := r.sdk.downloader(r.source, schemeOf(name)); remote != nil {
		data, err = remote(name)
	} else {
		data, err = os.ReadFile(name)
	}
	r.read[name] = data
	return data, err
}

func schemeOf(name string) string {
	if address, err := url.Parse(name); err == nil {
		return address.Scheme
	}
	return ""
}

func (r *valueReader) valueFiles() ([]File, error) {
	files := make([]File, len(r.values.Files))
	for i, name := range r.values.Files {
		data, err := r.file(name)
		if err != nil {
			return nil, fmt.Errorf("reading the values file: %w", err)
		}
		files[i] = File{Name: name, Data: data}
	}
	return files, nil
}

// merge adds the last two kinds of flag itself, as Helm would read the files of --set-file again.
func (r *valueReader) merge(files []File) (map[string]any, error) {
	merged, err := r.sdk.mergeValues(r.values, files)
	if err != nil {
		return nil, err
	}
	for _, flag := range r.values.SetFile {
		if err := strvals.ParseIntoFile(flag, merged, func(name []rune) (any, error) {
			data, err := r.file(string(name))
			return string(data), err
		}); err != nil {
			return nil, fmt.Errorf("failed parsing --set-file data: %w", err)
		}
	}
	for _, flag := range r.values.SetLiteral {
		if err := strvals.ParseLiteralInto(flag, merged); err != nil {
			return nil, fmt.Errorf("failed parsing --set-literal data: %w", err)
		}
	}
	return merged, nil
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

// overlay merges values as a later file's are, and changes neither. Null takes a key away, so that its default applies.
func overlay(values, more map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, values)
	for key, value := range more {
		earlier, _ := values[key].(map[string]any)
		switch later, isMap := value.(map[string]any); {
		case value == nil:
			delete(merged, key)
		case isMap:
			merged[key] = overlay(earlier, later)
		default:
			merged[key] = value
		}
	}
	return merged
}
