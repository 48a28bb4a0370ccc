package main

import "github.com/spf13/cobra"

func (a *app) explainCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:   "explain [RULE]",
		Short: "Say what a rule means and how to fix it, or list the rules",
		Example: `  chartcheck explain
  chartcheck explain invalid-object`,
		Args:      argumentCount(0, 1),
		ValidArgs: rules().Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case markdown:
				return rules().WriteMarkdown(a.stdout)
			case len(args) == 1:
				return rules().WriteOne(a.stdout, args[0])
			}
			return rules().WriteList(a.stdout)
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print docs/rules.md")
	hide(cmd.Flags(), "markdown")
	return cmd
}
