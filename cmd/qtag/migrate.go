package main

import (
	"github.com/spf13/cobra"

	"qtag/gateway"
)

func migrateCommand() *cobra.Command {
	cmd := command("migrate", "Copy the SQLite state into the PostgreSQL that the settings name")
	cmd.Flags().String("config", "", "the settings `file` (default settings.json in the state folder)")
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := stateDir(cmd)
		if err != nil {
			return err
		}
		file, err := loadSettings(cmd, state)
		if err != nil {
			return err
		}
		done, err := gateway.Migrate(cmd.Context(), gateway.Config{Settings: file, StateDir: state})
		if err != nil {
			return err
		}
		s := newScreen(cmd.OutOrStdout())
		if isSet(cmd, "json") {
			s.json(done, "  ")
		} else {
			s.line("Copied %d rows and %d transcripts. The audit trail verifies.", done.Rows, done.Transcripts)
			s.line("The SQLite file is no longer used, and is kept as %s.", done.Kept)
		}
		return s.flush()
	}
	return cmd
}
