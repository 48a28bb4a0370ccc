//go:build unix

package safety

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (u *user) script(name, body string) string {
	u.write(name, "#!/bin/sh\n"+body+"\n")
	must(u.t, os.Chmod(u.path(name), 0o755))
	return u.path(name)
}

// runPiped gives the text as a shell's <(…) would, as /dev/fd/3, and as standard input.
func (u *user) runPiped(text, line string) *run {
	reader, writer, err := os.Pipe()
	must(u.t, err)
	defer reader.Close()
	_, err = writer.WriteString(text)
	must(u.t, err)
	must(u.t, writer.Close())
	command := u.command(strings.Fields(line)...)
	command.ExtraFiles, command.Stdin = []*os.File{reader}, strings.NewReader(text)
	return u.start(command).wait()
}

func regional() files {
	return files{"templates/a.yaml": configMap(`in-{{ required "no region" .Values.region }}`, "x")}
}

func TestAPipeReachesEveryRehearsal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", regional())
	for flag, text := range map[string]string{
		"-f /dev/fd/3": "region: north", "-f -": "region: north", "-f /dev/stdin": "region: north",
		"--set-file region=/dev/fd/3": "north", "--set-file region=-": "north",
	} {
		for _, command := range []string{"dryrun chart --no-cluster --from ./chart", "ci chart"} {
			r := u.runPiped(text, command+" --helm-version 3,4 --show-manifest -o json "+flag).want(0)
			if count := strings.Count(r.output(), "name: in-north"); count != 2 {
				t.Errorf("%s %s: %d of two Helms had the value", command, flag, count)
			}
		}
	}
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {configmaps: 0}}}"
	u.runPiped(quota, "dryrun chart --no-cluster --set region=a --objects /dev/fd/3").want(1, "exceeded quota")
}

func TestDownloaderPlugins(t *testing.T) {
	t.Parallel()
	for majors, manifest := range map[string]string{
		"3,4": "downloaders: [{command: open.sh, protocols: [sealed]}]",
		"4": "apiVersion: v1\ntype: getter/v1\nruntime: subprocess\nconfig: {protocols: [sealed]}\n" +
			"runtimeConfig: {protocolCommands: [{protocols: [sealed], platformCommand: [{command: open.sh}]}]}",
	} {
		u := newUser(t)
		u.chart("chart", regional())
		u.write("plugins/sealed/plugin.yaml", "name: sealed\nversion: 1.0.0\n"+manifest)
		u.script("plugins/sealed/open.sh", `[ "$("$HELM_BIN" version)" = v3.1.0 ] && tr A-Z a-z <"${4#sealed://}"`)
		u.env["HELM_PLUGINS"] = u.path("plugins")
		u.env["PATH"] = filepath.Dir(u.script("bin/helm", "echo v3.1.0")) + ":" + u.env["PATH"]
		u.write("values.sealed", "REGION: NORTH")
		u.write("region.sealed", "NORTH")
		for _, flag := range []string{"-f sealed://values.sealed", "--set-file region=sealed://region.sealed"} {
			line := "dryrun chart --no-cluster --show-manifest --helm-version " + majors + " " + flag
			u.run(strings.Fields(line)...).want(0, "in-north")
		}
	}
}

func TestATemporaryFolderWithAnyName(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
	u.env["TMPDIR"] = filepath.Join(u.tmp, "a=b,c %d#")
	must(t, os.Mkdir(u.env["TMPDIR"], 0o755))
	u.run("dryrun", "chart", "--no-cluster").want(0)
}

func TestAReportOverwritesNoInputThatIsReachedIndirectly(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
	u.write("shared.yaml", configMap("shared", "b"))
	must(t, os.Symlink("../../shared.yaml", u.path("chart/templates/shared.yaml")))
	u.run("dryrun", "chart", "--no-cluster", "--report", "json=shared.yaml").want(2, "would overwrite")

	u.write("values.yaml", "a: b")
	values, err := os.Open(u.path("values.yaml"))
	must(t, err)
	defer values.Close()
	command := u.command("dryrun", "chart", "--no-cluster", "-f", "-", "--report", "json=values.yaml")
	command.Stdin = values
	u.start(command).wait().want(2, "would overwrite")
}
