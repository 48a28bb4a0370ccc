package output

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/report"
)

// Protect refuses a report file that is one of the inputs, or is in one of their folders and holds
// anything but an earlier report.
func (p *Printer) Protect(inputs []string) error {
	for _, file := range p.files {
		if info, err := os.Stat(file.path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		for _, input := range inputs {
			if IsSame(input, file.path) || holds(input, file.path) && !isReport(file.path) {
				return fmt.Errorf("--report %s=%s would overwrite a file that this command reads; choose another",
					file.format, file.path)
			}
		}
	}
	return nil
}

// IsSame reports whether two paths lead to one file.
func IsSame(path, other string) bool {
	first, err := os.Stat(path)
	second, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// holds looks where the file is named, where it really is, and where a chart's links lead.
func holds(folder, file string) bool {
	if users, _ := charttree.Affected([]charttree.Chart{{Dir: folder}}, []string{file}); len(users) > 0 {
		return true
	}
	for dir, _ := filepath.Abs(file); dir != filepath.Dir(dir); {
		if dir = filepath.Dir(dir); IsSame(folder, dir) {
			return true
		}
	}
	return false
}

func isReport(path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && report.IsReport(content)
}
