package finding

// Verdict is the outcome of one rehearsal.
type Verdict string

const (
	// Pass means no error, and under --strict no warning.
	Pass Verdict = "pass"
	// Fail means an error, or under --strict a warning.
	Fail Verdict = "fail"
	// Unchecked means that chartcheck could not do its job; Result.Error says why.
	Unchecked Verdict = "unchecked"
	// Skipped means that the release's fate is no fault of its own, or of the change; Result.Reason says why.
	Skipped Verdict = "skipped"
)

// Result is one chart, with one set of values, on one target, with one Helm.
type Result struct {
	Chart     string   `json:"chart,omitempty"`
	Values    []string `json:"values,omitempty"`
	Release   string   `json:"release,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	// Kind is that of the object which declares the release: HelmRelease, Kustomization, Application and so on.
	Kind string `json:"kind,omitempty"`
	// Entry is where a list of releases has this one.
	Entry *Source `json:"entry,omitempty"`
	// Version is that of a listed release's chart, and OldVersion that of the one which it replaces.
	Version    string `json:"version,omitempty"`
	OldVersion string `json:"oldVersion,omitempty"`
	// Action is "install", "upgrade", "uninstall" or "preflight".
	Action string `json:"action,omitempty"`
	// ReachedBy names the change for which an unchanged release was judged.
	ReachedBy string `json:"reachedBy,omitempty"`
	// Afterwards lists what was rehearsed after it: "test", "rollback" and "uninstall".
	Afterwards []string `json:"afterwards,omitempty"`
	// From is the chart, or the commit of a list, that was installed first, for an upgrade with no stored release.
	From    string  `json:"from,omitempty"`
	Verdict Verdict `json:"verdict"`
	Error   string  `json:"error,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Helm    string  `json:"helm,omitempty"`
	// Target is a phrase such as "a blank cluster", "context prod" or "snapshot prod.json".
	Target  string   `json:"target,omitempty"`
	Server  Server   `json:"server,omitzero"`
	Objects int      `json:"objects,omitempty"`
	Changes *Changes `json:"changes,omitempty"`
	// Effects are given for a listed release.
	Effects []Effect `json:"effects,omitempty"`
	// Runs are its hook Jobs and Pods, which do their work and leave no effect that can be shown.
	Runs     []Effect  `json:"runs,omitempty"`
	Findings []Finding `json:"findings"`
	// Ignored counts the findings that --ignore or the configuration took out.
	Ignored  int      `json:"ignored,omitempty"`
	Diff     string   `json:"diff,omitempty"`
	Manifest string   `json:"manifest,omitempty"`
	Repairs  *Repairs `json:"repairs,omitempty"`
	// Explored is given under --explore.
	Explored *Exploration `json:"explored,omitempty"`
}

// Exploration counts a chart's switches by what came of them.
type Exploration struct {
	Switches      int `json:"switches"`
	Tried         int `json:"tried"`
	Refused       int `json:"refused"`
	NeedingValue  int `json:"needingValue"`
	WithoutEffect int `json:"withoutEffect"`
	// PassedOn are in a block that the chart copies into an object as it is.
	PassedOn int `json:"passedOn"`
	Skipped  int `json:"skipped"`
	// Unreached were left when the Budget of Variants was spent, or the run was cut short.
	Unreached int `json:"unreached"`
	Variants  int `json:"variants"`
	Budget    int `json:"budget"`
}

// Server is the kube-apiserver that judged.
type Server struct {
	// Version is a minor, such as "1.34".
	Version string `json:"version"`
	// Source is "embedded", "emulated" or "stock".
	Source string `json:"source"`
}

// Changes is what an upgrade does to the release's objects.
type Changes struct {
	Created   []Object `json:"created,omitempty"`
	Changed   []Object `json:"changed,omitempty"`
	Unchanged int      `json:"unchanged,omitempty"`
	Deleted   []Object `json:"deleted,omitempty"`
}

// Effect is a lasting change to an object.
type Effect struct {
	// Action is Create, Update or Delete, and for a hook Run.
	Action string `json:"action"`
	Object Object `json:"object"`
	// Diff leaves out the version labels and checksums, which Churn counts.
	Diff  string `json:"-"`
	Churn int    `json:"-"`
}

// The actions of an effect.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
	Run    = "run"
)

// Repairs is what --fix-dir wrote, and how the upgrade went with all of it applied in the sandbox.
type Repairs struct {
	Steps []Repair `json:"steps"`
	// Passes is true when the upgrade then had no error.
	Passes bool `json:"passes"`
	// Remaining holds the messages of the errors and warnings that were left.
	Remaining []string `json:"remaining,omitempty"`
}

// Repair is one file and the command that applies it.
type Repair struct {
	Summary string `json:"summary"`
	File    string `json:"file"`
	Command string `json:"command"`
}

// Count returns how many findings have the severity.
func (r *Result) Count(severity Severity) int {
	count := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

// Judge sets the verdict from the findings.
func (r *Result) Judge(strict bool) {
	switch {
	case r.Error != "":
		r.Verdict = Unchecked
	case r.Reason != "":
		r.Verdict = Skipped
	case r.Count(Error) > 0, strict && r.Count(Warning) > 0:
		r.Verdict = Fail
	default:
		r.Verdict = Pass
	}
}
