package main

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"qtag/gateway"
	"qtag/gateway/settings"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run", Short: "Run the gateway until it is interrupted", Args: cobra.NoArgs, RunE: run}
	cmd.Flags().String("config", "", "the settings `file` (default settings.json in the state folder)")
	cmd.Flags().Bool("verbose", false, "log every step")
	cmd.Flags().Bool("json", false, "log in JSON")
	return cmd
}

func run(cmd *cobra.Command, _ []string) error {
	tuneProcess()
	hangups, stop := catchHangups()
	defer stop()
	state, err := stateDir(cmd)
	if err != nil {
		return err
	}
	file, err := loadSettings(cmd, state)
	if err != nil {
		return err
	}
	g, err := gateway.New(cmd.Context(), gateway.Config{Settings: file, StateDir: state, Logger: newLogger(cmd)})
	if err != nil {
		return err
	}
	return runReloading(cmd.Context(), g, hangups)
}

func settingsPath(cmd *cobra.Command, state string) (string, error) {
	if cmd.Flag("config").Changed {
		return pathFlag(cmd, "config")
	}
	return filepath.Join(state, "settings.json"), nil
}

func loadSettings(cmd *cobra.Command, state string) (*settings.File, error) {
	path, err := settingsPath(cmd, state)
	if err != nil {
		return nil, err
	}
	return settings.Load(path, os.Environ())
}

func newLogger(cmd *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{}
	if isSet(cmd, "verbose") {
		options.Level = slog.LevelDebug
	}
	if isSet(cmd, "json") {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

func isSet(cmd *cobra.Command, flag string) bool { return cmd.Flag(flag).Value.String() == "true" }
