package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/report"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// Options are the flags that shape the report.
type Options struct {
	// Format is one of Formats, or Helm's "table", which means text.
	Format string
	// Reports are further reports, each as FORMAT=FILE.
	Reports []string
	// Color is "auto", "always" or "never".
	Color   string
	Verbose bool
	// NoGitHub turns off the annotations and job summary that GitHub Actions gets by default.
	NoGitHub bool
}

// Formats lists what -o and --report take.
func Formats() []string {
	return report.Formats()
}

type reportFile struct {
	format, path string
}

// reportFiles makes sure that each file can be written, so that a long run is not wasted.
func reportFiles(flags []string) ([]reportFile, error) {
	var files []reportFile
	for _, flag := range flags {
		format, path, _ := strings.Cut(flag, "=")
		switch {
		case path == "":
			return nil, fmt.Errorf("--report %s: give FORMAT=FILE, such as sarif=chartcheck.sarif", flag)
		case path == "-":
			return nil, fmt.Errorf("--report %s: use -o %s for standard output", flag, format)
		case !slices.Contains(Formats(), format):
			advice := suggest.Advice(format, Formats(), "use one of "+strings.Join(Formats(), ", "))
			return nil, fmt.Errorf("--report %s: unknown format; %s", flag, advice)
		case slices.ContainsFunc(files, func(f reportFile) bool { return f.path == filepath.Clean(path) }):
			return nil, fmt.Errorf("--report %s: another report goes to that file", flag)
		}
		if err := checkWritable(path); err != nil {
			return nil, fmt.Errorf("--report %s: %w", flag, err)
		}
		files = append(files, reportFile{format, filepath.Clean(path)})
	}
	return files, nil
}

func checkWritable(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil // Closing it would end its reader.
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil || !isNew {
		return err
	}
	return os.Remove(path)
}
