package helmenv

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Program is the Helm that started this plugin, or else the one on PATH.
func (env Env) Program() string {
	name := cmp.Or(env("HELM_BIN"), "helm")
	path, _ := exec.LookPath(name)
	return cmp.Or(path, name)
}

// Major returns the major version of the Helm that started this plugin or is on PATH, else 3.
func (env Env) Major(ctx context.Context) int {
	program, err := exec.LookPath(env.Program())
	if err != nil {
		return 3
	}
	if build, err := buildinfo.ReadFile(program); err == nil {
		switch build.Main.Path {
		case "helm.sh/helm/v3":
			return 3
		case "helm.sh/helm/v4":
			return 4
		}
	}
	// A version manager's shim has to be asked.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, "version", "--short")
	command.WaitDelay = time.Second
	if output, err := command.Output(); err == nil && strings.HasPrefix(strings.TrimPrefix(string(output), "v"), "4.") {
		return 4
	}
	return 3
}

// FlagsOnlyIn lists the flags of install and upgrade that the other major refuses.
func FlagsOnlyIn(major int) []string {
	if major == 3 {
		return []string{"recreate-pods"}
	}
	return []string{"content-cache", "force-conflicts", "force-replace", "rollback-on-failure", "server-side"}
}

// CheckFlags refuses a flag that none of the majors has.
func CheckFlags(flags *pflag.FlagSet, majors []int) error {
	for _, major := range []int{3, 4} {
		if slices.Contains(majors, major) {
			continue
		}
		given := slices.DeleteFunc(FlagsOnlyIn(major), func(name string) bool { return !flags.Changed(name) })
		if wait := flags.Lookup("wait"); major == 4 && wait != nil {
			if _, err := strconv.ParseBool(wait.Value.String()); err != nil {
				given = append(given, "wait="+wait.Value.String())
			}
		}
		if len(given) > 0 {
			return fmt.Errorf("--%s is only in Helm %d, and this would rehearse with Helm %d; "+
				"drop it, or add --helm-version %[2]d", given[0], major, majors[0])
		}
	}
	return nil
}

var logLevel = regexp.MustCompile(`^-v(\d\d?|=[2-9]|=\d\d)$`)

// JoinValues rewrites the flags that stand both with a value and alone, which one flag cannot be
// parsed as. Helm's upgrade takes "--server-side VALUE" and its install the flag alone. Helm's
// "-v 6" is its log level, while a bare -v is --verbose.
func JoinValues(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		next := append(args[i+1:len(args):len(args)], "")[0]
		switch {
		case args[i] == "--server-side" && slices.Contains([]string{"true", "false", "auto"}, next):
			args = slices.Replace(args, i, i+2, "--server-side="+next)
		case args[i] == "-v" && logLevel.MatchString("-v"+next):
			args = slices.Replace(args, i, i+2, "--v="+next)
		case logLevel.MatchString(args[i]):
			args[i] = "--v=" + strings.TrimLeft(args[i], "-v=")
		}
	}
	return args
}
