package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

// golden holds a scenario's reports: a section for each dryrun, preflight, ci and plan, in their order.
type golden struct {
	*txtar.Archive
	seen int
}

func goldenFile(name string) string {
	return filepath.Join("testdata", "golden", name+".txtar")
}

// checkGolden compares report by report, because a script stops early where a program is missing.
func (s *scenario) checkGolden(command string, args []string) {
	file := goldenFile(s.Name())
	if s.golden == nil {
		s.golden = &golden{Archive: &txtar.Archive{}}
		if content, err := os.ReadFile(file); err == nil {
			s.golden.Archive = txtar.Parse(content)
		}
	}
	got := txtar.File{
		Name: s.normalise(command + " " + strings.Join(args, " ")),
		Data: []byte(s.outline(s.normalise(s.ReadFile(s.report.file)), slices.Contains(args, "--diff"))),
	}
	index := s.golden.seen
	if s.golden.seen++; index == len(s.golden.Files) {
		s.golden.Files = append(s.golden.Files, txtar.File{})
	}
	if *update {
		s.golden.Files[index] = got
		s.golden.Files = s.golden.Files[:min(len(s.golden.Files), len(reportLines(s.t, s.Name())))]
		s.Check(os.WriteFile(file, txtar.Format(s.golden.Archive), 0o644))
		return
	}
	section := func(f txtar.File) []byte { return txtar.Format(&txtar.Archive{Files: []txtar.File{f}}) }
	if difference := diff.Diff(file, section(s.golden.Files[index]), "report", section(got)); difference != nil {
		s.t.Errorf("a report has changed; if that is meant, run the test with -update:\n%s", difference)
	}
}

// unsteady is what differs between two runs, or with the patch level of a module.
var unsteady = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`127\.0\.0\.1:\d+`), "127.0.0.1:PORT"},
	{regexp.MustCompile(`git:[0-9a-f]{12}`), "git:COMMIT"},
	{regexp.MustCompile(`("helm": "\d)[^"]*`), "$1"},
	{regexp.MustCompile(`\b(v1\.\d+)\.\d+`), "$1.PATCH"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UID"},
	{regexp.MustCompile(`\b10\.\d+\.\d+\.\d+\b`), "ADDRESS"},
}

func (s *scenario) normalise(text string) string {
	text = strings.NewReplacer(s.Getenv("WORK"), "$WORK", s.Getenv("FIXTURES"), "$FIXTURES").Replace(text)
	for _, each := range unsteady {
		text = each.pattern.ReplaceAllString(text, each.replacement)
	}
	return text
}

// outline lays a JSON report out with a line for each result and for each key of a finding. A result
// that Helm 4 shares with Helm 3 is written once.
func (s *scenario) outline(text string, withDiff bool) string {
	var report map[string]any
	s.Check(json.Unmarshal([]byte(text), &report))
	results, _ := report["results"].([]any)
	delete(report, "results")
	lines, previous := []string{s.compact(report)}, ""
	for _, each := range results {
		result := each.(map[string]any)
		heading := fmt.Sprintf("result with Helm %v:", result["helm"])
		if result["helm"] == nil {
			heading = "result:"
		}
		delete(result, "helm")
		if !withDiff {
			// The parity test asked for it, and has checked it.
			delete(result, "diff")
		}
		if body := s.outlineResult(result); body == previous {
			lines = append(lines, heading+" the same")
		} else {
			lines, previous = append(lines, heading+body), body
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func (s *scenario) outlineResult(result map[string]any) string {
	var body strings.Builder
	for _, key := range []string{"changes", "effects", "repairs", "diff", "manifest"} {
		if text, isText := result[key].(string); isText {
			fmt.Fprintf(&body, "\n  %s:\n    |%s", key, strings.ReplaceAll(text, "\n", "\n    |"))
		} else if result[key] != nil {
			fmt.Fprintf(&body, "\n  %s: %s", key, s.compact(result[key]))
		}
		delete(result, key)
	}
	for _, each := range result["findings"].([]any) {
		found := each.(map[string]any)
		fmt.Fprintf(&body, "\n  %s %s", found["severity"], found["rule"])
		for _, key := range slices.Sorted(maps.Keys(found)) {
			if key != "severity" && key != "rule" {
				fmt.Fprintf(&body, "\n    %s: %s", key, s.compact(found[key]))
			}
		}
	}
	delete(result, "findings")
	return " " + s.compact(result) + body.String()
}

func (s *scenario) compact(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	s.Check(encoder.Encode(value))
	return strings.TrimSpace(text.String())
}
