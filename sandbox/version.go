package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	baseversion "k8s.io/component-base/version"
)

const (
	// emulationReach is how many minors back kube-apiserver can emulate.
	emulationReach = 3
	// oldestStockMinor is the first whose etcd client can dial a Unix socket.
	oldestStockMinor = 22
)

// EmbeddedMinors returns the range of minor versions that the embedded server can act as.
// The newest is its own.
func EmbeddedMinors() (oldest, newest int) {
	newest = int(utilversion.MustParse(baseversion.DefaultKubeBinaryVersion).Minor())
	return newest - emulationReach, newest
}

// embeddedPatch reads the patch level from a module that Kubernetes releases in step with itself.
func embeddedPatch() uint {
	if build, found := debug.ReadBuildInfo(); found {
		for _, module := range build.Deps {
			if parsed, err := utilversion.Parse(module.Version); err == nil && module.Path == "k8s.io/component-base" {
				return parsed.Patch()
			}
		}
	}
	return 0
}

func resolveVersion(ctx context.Context, options Options) (version.Info, int, error) {
	if options.Binary != "" {
		return stockVersion(ctx, options.Binary)
	}
	oldest, newest := EmbeddedMinors()
	minor := cmp.Or(options.Minor, newest)
	if minor < oldest || minor > newest {
		return version.Info{}, 0, fmt.Errorf("the embedded server acts as Kubernetes 1.%d to 1.%d, not 1.%d",
			oldest, newest, minor)
	}
	return EmbeddedVersion(minor), minor, nil
}

// EmbeddedVersion is the version that the embedded server gives when it acts as a minor.
func EmbeddedVersion(minor int) version.Info {
	patch := uint(0)
	if _, newest := EmbeddedMinors(); minor == newest {
		patch = embeddedPatch()
	}
	return versionInfo(minor, fmt.Sprintf("v1.%d.%d", minor, patch))
}

func stockVersion(ctx context.Context, binary string) (version.Info, int, error) {
	output, err := exec.CommandContext(ctx, binary, "--version").Output()
	if err != nil {
		return version.Info{}, 0, fmt.Errorf("running %s --version: %w", binary, err)
	}
	text, isKubernetes := strings.CutPrefix(strings.TrimSpace(string(output)), "Kubernetes ")
	parsed, err := utilversion.ParseGeneric(text)
	if err != nil || !isKubernetes {
		return version.Info{}, 0, fmt.Errorf("%s is not a kube-apiserver: its --version says %.80q", binary, text)
	}
	minor := int(parsed.Minor())
	if minor < oldestStockMinor {
		return version.Info{}, 0, fmt.Errorf("%s is Kubernetes 1.%d; the oldest that works is 1.%d",
			binary, minor, oldestStockMinor)
	}
	return versionInfo(minor, text), minor, nil
}

func versionInfo(minor int, gitVersion string) version.Info {
	return version.Info{
		Major: "1", Minor: strconv.Itoa(minor), GitVersion: gitVersion,
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}
