package charttesting

import "github.com/Masterminds/semver/v3"

// AnnouncesBreak is true of the change of a chart's version for which ct tries no upgrade: one that leaves
// the old major version or, below 1.0.0, the old minor one. A pre-release and a step back count too.
func AnnouncesBreak(from, to string) bool {
	before, beforeErr := semver.NewVersion(from)
	after, afterErr := semver.NewVersion(to)
	if beforeErr != nil || afterErr != nil {
		return false
	}
	operator := "^"
	if before.Major() == 0 {
		operator = "~"
	}
	compatible, err := semver.NewConstraint(operator + before.String())
	return err == nil && !compatible.Check(after)
}
