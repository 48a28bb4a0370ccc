package safety

import (
	"strings"
	"testing"
)

func TestAReportNeverOverwritesAnInput(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": configMap("a", "b"), "ci/x-values.yaml": "a: b"})
	u.write("prod.yaml", "a: b")
	u.write("objects/a.yaml", configMap("other", "b"))
	u.write("chartcheck.yaml", "version: 1")
	for line, input := range map[string]string{
		"dryrun chart -f prod.yaml":           "./prod.yaml",
		"dryrun chart --set-file a=prod.yaml": "prod.yaml",
		"dryrun chart --objects objects":      "objects/a.yaml",
		"dryrun chart":                        "chart/templates/a.yaml",
		"dryrun chart --watch":                "chartcheck.yaml",
		"ci":                                  "chart/ci/x-values.yaml",
	} {
		before := u.read(input)
		u.run(strings.Fields(line+" --no-cluster --report yaml="+input)...).want(2, "would overwrite")
		if u.read(input) != before {
			t.Errorf("%s overwrote %s", line, input)
		}
	}
	for range 2 {
		u.run("dryrun", "chart", "--no-cluster", "--report", "junit=chart/report.xml").want(0)
	}
}
