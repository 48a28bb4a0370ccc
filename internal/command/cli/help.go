package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/flagvalue"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

const (
	groupAnnotation = "chartcheck_group"
	otherGroup      = "Other flags"
	// asInHelm ends the title of a group of Helm's flags.
	asInHelm  = ", as in Helm"
	helpWidth = 110
)

// group adds flags that the help shows under one title. chartcheck's own titles come before Helm's,
// and otherwise in the order of their first use.
func group(cmd *cobra.Command, title string, define func(*pflag.FlagSet)) {
	flags := cmd.Flags()
	flags.SortFlags = false
	define(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[groupAnnotation] == nil {
			must(flags.SetAnnotation(flag.Name, groupAnnotation, []string{title}))
		}
	})
}

// choice adds a flag that takes, and completes, one of a few words.
func choice(cmd *cobra.Command, into *string, name, shorthand, usage string, words ...string) {
	cmd.Flags().VarP(flagvalue.Choice(into, words...), name, shorthand, usage)
	complete(cmd, name, words...)
}

func complete(cmd *cobra.Command, name string, words ...string) {
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// must is for mistakes in the definition of a flag, which every run would meet.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func writeUsage(cmd *cobra.Command) error {
	var b strings.Builder
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&b, "Usage:\n  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&b, "  %-11s %s\n", sub.Name(), sub.Short)
			}
		}
	} else {
		fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n",
			strings.ReplaceAll(cmd.Example, "  chartcheck ", "  "+cmd.Root().DisplayName()+" "))
	}

	var titles []string
	groups := map[string]*pflag.FlagSet{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		title := append(slices.Clone(flag.Annotations[groupAnnotation]), otherGroup)[0]
		if groups[title] == nil {
			titles, groups[title] = append(titles, title), &pflag.FlagSet{}
		}
		groups[title].AddFlag(flag)
	})
	if len(titles) == 1 && titles[0] == otherGroup {
		titles[0], groups["Flags"] = "Flags", groups[otherGroup]
	}
	var helms strings.Builder
	for _, title := range titles {
		into := &b
		if strings.HasSuffix(title, asInHelm) {
			into = &helms
		}
		if groups[title].HasAvailableFlags() {
			fmt.Fprintf(into, "\n%s:\n%s", title, groups[title].FlagUsagesWrapped(helpWidth))
		}
	}
	if helms.Len() > 0 {
		fmt.Fprintf(&b, "\nThe flags below are Helm's own.\n%s", &helms)
	}
	_, err := io.WriteString(cmd.OutOrStderr(), b.String())
	return err
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w; %s", err, suggest.Advice("--"+unknown.GetSpecifiedName(), names, seeHelp(cmd)))
}

// argumentCount is cobra.RangeArgs with the way out.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments (%d) for %q; %s", len(args), cmd.UseLine(), seeHelp(cmd))
		}
		return nil
	}
}

func seeHelp(cmd *cobra.Command) string {
	return fmt.Sprintf("see %q", cmd.CommandPath()+" --help")
}
