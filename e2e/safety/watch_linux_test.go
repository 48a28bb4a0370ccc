package safety

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func TestWatch(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": configMap("{{ .Values.name }}", "x")})
	u.write("my values.yaml", "name: good\n")
	command := u.command("dryrun", "chart", "--no-cluster", "-f", "my values.yaml",
		"--watch", "-o", "json", "--max-memory", "400Mi")
	reports, writeEnd, err := os.Pipe()
	must(t, err)
	command.Stdout = writeEnd
	must(t, command.Start())
	must(t, writeEnd.Close())
	lines := bufio.NewScanner(reports)

	// expect passes over the reports of earlier saves, which an editor's steps can repeat.
	var previous string
	expect := func(verdict finding.Verdict, text string) {
		t.Helper()
		must(t, reports.SetReadDeadline(time.Now().Add(patience)))
		for lines.Scan() {
			if onlyResult(t, lines.Bytes()).Verdict == verdict && strings.Contains(lines.Text(), text) {
				previous = lines.Text()
				return
			} else if lines.Text() != previous {
				t.Fatalf("want %s with %q, got %s", verdict, text, lines.Text())
			}
		}
		t.Fatalf("no report of %s with %q: %v", verdict, text, lines.Err())
	}
	// save moves a finished file or folder into place, as editors do.
	save := func(name, content string) {
		u.write("next", content)
		must(t, os.Rename(u.path("next"), u.path(name)))
	}

	expect(finding.Pass, "")
	save("my values.yaml", "name: Bad_One\n")
	expect(finding.Fail, "Bad_One")
	save("my values.yaml", "name: good\n")
	expect(finding.Pass, "")

	u.write("folder/deep/b.yaml", configMap("Bad_Two", "x"))
	must(t, os.Rename(u.path("folder"), u.path("chart/templates/new")))
	expect(finding.Fail, "Bad_Two")
	save("chart/templates/new/deep/b.yaml", configMap("b", "x"))
	expect(finding.Pass, `"objects":2`)

	save("chart/Chart.yaml", "name: [")
	expect(finding.Fail, "Chart.yaml")
	save("chart/Chart.yaml", chartYAML("demo"))
	expect(finding.Pass, "")

	for _, victim := range []string{serverFlag, " worker "} {
		u.kill(victim)
		await(t, "the sandbox is gone", func() bool {
			for _, command := range u.processes() {
				if strings.Contains(command, serverFlag) {
					return false
				}
			}
			return true
		})
		save("my values.yaml", "name: Bad_Three\n")
		expect(finding.Fail, "Bad_Three")
		save("my values.yaml", "name: good\n")
		expect(finding.Pass, "")
	}

	save("chart/templates/a.yaml", `{{ repeat 1000000000 "x" }}`)
	expect(finding.Unchecked, "--max-memory")
	save("chart/templates/a.yaml", "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")
	await(t, "a new sandbox runs", func() bool { return len(u.processes()) == 3 })
	save("chart/templates/a.yaml", configMap("a", "x"))
	expect(finding.Pass, "")

	must(t, command.Process.Signal(syscall.SIGINT))
	must(t, command.Wait())
	must(t, reports.Close())
	u.awaitNoProcess()
	u.wantNoFiles()
}
