package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) explainCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:   "explain [RULE]",
		Short: "Say what a rule means and how to fix it, or list the rules",
		Example: `  chartcheck explain
  chartcheck explain invalid-object`,
		Args:      argumentCount(0, 1),
		ValidArgs: ruleBook().Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case markdown:
				return ruleBook().WriteMarkdown(a.Stdout)
			case len(args) == 1:
				return ruleBook().WriteOne(a.Stdout, args[0])
			}
			return ruleBook().WriteList(a.Stdout)
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print docs/rules.md")
	must(cmd.Flags().MarkHidden("markdown"))
	return cmd
}
