package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/plan/charttesting"
	"github.com/chartcheck/chartcheck/render"
)

// takeChartTesting reads ct.yaml, and puts what it says beneath the command line.
func (a *app) takeChartTesting(cmd *cobra.Command, flags *ciFlags) (err error) {
	config := &flags.command.ChartTesting
	if flags.chartTesting != "" {
		*config, err = charttesting.Load(flags.chartTesting)
	} else if flags.configFile == "" {
		// One who names the configuration does not want a pull request to bring another.
		*config, err = charttesting.Discover(a.Env)
	}
	if err != nil || config.Path == "" {
		return err
	}
	note := "following chart-testing's " + config.Path
	if len(config.Excluded) > 0 {
		note += ", which leaves out " + strings.Join(config.Excluded, ", ")
	}
	a.console.Say("Note", note)
	flags.settings.Namespace = config.Namespace

	var values render.Values
	theirs := &cobra.Command{}
	addValueFlags(theirs, &values)
	addReleaseFlags(theirs, &render.Options{}, new(bool))
	// The others choose ct's own cluster, or tune Helm's log.
	theirs.Flags().ParseErrorsAllowlist.UnknownFlags = true
	err = theirs.Flags().ParseAll(helmenv.JoinValues(config.HelmArgs()), func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		switch {
		case slices.Contains([]string{"post-renderer", "post-renderer-args", "enable-dns"}, flag.Name):
			a.console.Say("Note", fmt.Sprintf(
				"--%s of %s is left out, as only the command line can allow it", flag.Name, config.Path))
		case flag.Name == "namespace":
			flags.settings.Namespace = value
		case isList:
			return flag.Value.Set(value)
		case !cmd.Flags().Changed(flag.Name):
			return cmd.Flags().Set(flag.Name, value)
		}
		return nil
	})
	if err != nil {
		// With its cause, a --help among them would end the command as a success.
		return fmt.Errorf("%s: Helm's arguments: %v", config.Path, err)
	}
	own := &flags.settings.Release.Chart.Values
	own.Files, own.Set = append(values.Files, own.Files...), append(values.Set, own.Set...)
	own.SetString, own.SetFile = append(values.SetString, own.SetString...), append(values.SetFile, own.SetFile...)
	own.SetJSON, own.SetLiteral = append(values.SetJSON, own.SetJSON...), append(values.SetLiteral, own.SetLiteral...)
	return nil
}
