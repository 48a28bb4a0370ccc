package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

const reportGroup = "Verdict and report"

// reportFlags are shared by the commands that give a verdict.
type reportFlags struct {
	settings   request.Settings
	configFile string
	output     output.Options
}

func ruleBook() output.Rules {
	return rules.Rules()
}

func (r *reportFlags) add(cmd *cobra.Command) {
	r.output = output.Options{Format: "text", Color: "auto"}
	group(cmd, reportGroup, func(f *pflag.FlagSet) {
		f.BoolVar(&r.settings.Strict, "strict", false, "fail on warnings too")
		f.StringSliceVar(&r.settings.Ignore, "ignore", nil, "leave out this `rule`'s findings (repeatable)")
		complete(cmd, "ignore", ruleBook().Names()...)
		f.StringVar(&r.configFile, "config", "", "use this `file` instead of the nearest chartcheck.yaml")
		choice(cmd, &r.output.Format, "output", "o",
			"the `format`: text, json, yaml, github, markdown, sarif, junit or gitlab",
			append(output.Formats(), "table")...)
		f.StringArrayVar(&r.output.Reports, "report", nil, "also write a report, as `FORMAT=FILE` (repeatable)")
		var prefixes []string
		for _, format := range output.Formats() {
			prefixes = append(prefixes, format+"=")
		}
		completeFormat := cobra.FixedCompletions(prefixes, cobra.ShellCompDirectiveNoSpace)
		must(cmd.RegisterFlagCompletionFunc("report", completeFormat))
		f.BoolVar(&r.output.NoGitHub, "no-github", false, "under GitHub Actions, write no annotations or job summary")
		f.BoolVarP(&r.output.Verbose, "verbose", "v", false, "show the notes, and Helm's and the server's own words")
		choice(cmd, &r.output.Color, "color", "", "`when` to use colour: auto, always or never",
			"auto", "always", "never")
		f.Var(f.Lookup("color").Value, "colour", "")
		must(f.MarkHidden("colour"))
	})
}

func (r *reportFlags) loadConfig() (*config.Config, error) {
	if r.configFile != "" {
		return config.Load(r.configFile, ruleBook().Names())
	}
	return config.Discover(".", ruleBook().Names())
}

// resolve completes r.settings.
func (r *reportFlags) resolve(ctx context.Context, a *app) (_ *output.Printer, err error) {
	for _, name := range r.settings.Ignore {
		if _, err := ruleBook().Find(name); err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
	}
	if r.settings.Config, err = r.loadConfig(); err != nil {
		return nil, err
	}
	printer, err := output.NewPrinter(ctx, a.console, r.output, a.Version, ruleBook())
	if err != nil {
		return nil, err
	}
	return printer, printer.Protect(slices.Concat(r.settings.Files(), helmenv.Kubeconfigs(), []string{"/dev/stdin"}))
}
