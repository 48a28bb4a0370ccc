package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
)

func adminRights() rule {
	return rule{
		name:    "admin-rights",
		summary: "The deploy was rehearsed with an administrator's rights.",
		meaning: `A user who cannot write the release record is taken for one who only reads, and leaves deploying to
Flux or a pipeline. A snapshot has no user. So whether the real deployer has the rights was not
checked.`,
		fix: `Pass --kube-as-user with the name of the deployer, or --rights mine. --rights admin drops this note.`,

		check: checkAdminRights,
	}
}

func checkAdminRights(e *inquiry) []Draft {
	switch {
	case !e.Cluster.AssumedAdmin:
		return nil
	case e.Cluster.Snapshot:
		return []Draft{general(finding.Note, "rehearsed as an administrator, since a snapshot has no user")}
	}
	return []Draft{general(finding.Note,
		"rehearsed as an administrator, since you may not write the release record in %s", e.Options.StorageNamespace).
		hint("--kube-as-user names the real deployer; --rights mine uses your own rights")}
}
