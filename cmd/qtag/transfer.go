package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/internal/atomicfile"
)

// withSettings is for a command that reads the settings file itself.
func withSettings(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("config", "", "the settings `file` (default settings.json in the state folder)")
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// quietConfig is that of a gateway that will not run, and has nothing to log.
func quietConfig(cmd *cobra.Command) (config gateway.Config, err error) {
	config.Logger = slog.New(slog.DiscardHandler)
	if config.StateDir, err = stateDir(cmd); err == nil {
		config.Settings, err = loadSettings(cmd, config.StateDir)
	}
	return config, err
}

func importCommand() *cobra.Command {
	var options gateway.ImportOptions
	cmd := withSettings(command("import", "Take over Qwen Code's jobs, memory, pairings and sessions"))
	cmd.Flags().StringVar(&options.From, "from", "", "Qwen Code's home `folder` (default $QWEN_HOME, or ~/.qwen)")
	cmd.Flags().String("workspace", ".", "the `folder` that Qwen Code was started in, for channels with no cwd")
	cmd.Flags().BoolVar(&options.EnableJobs, "enable-jobs", false, "confirm that Qwen Code has stopped, and let the jobs fire")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := quietConfig(cmd)
		if err == nil {
			options.Workspace, err = pathFlag(cmd, "workspace")
		}
		if err != nil {
			return err
		}
		working := startProgress(cmd, "Reading")
		options.Actor, options.Progress = actor(), working.counting("Importing")
		report, err := gateway.Import(cmd.Context(), config, options)
		if working.stop(); err != nil {
			return err
		}
		return present(cmd, report, showImport)
	}
	return cmd
}

func showImport(s *screen, report gateway.ImportReport) {
	table(s, [][]any{
		{"jobs", report.Jobs.New, report.Jobs.Before}, {"memory entries", report.Memory.New, report.Memory.Before},
		{"pairings", report.Pairings.New, report.Pairings.Before}, {"sessions", report.Sessions.New, report.Sessions.Before},
	}, "", "IMPORTED\tNOW\tBEFORE", func(row []any) []any { return row })
	if len(report.Skipped) > 0 {
		s.line("")
	}
	for _, skipped := range report.Skipped {
		s.line("Skipped %s: %s", skipped.What, skipped.Why)
	}
	if len(report.Disabled) == 0 {
		return
	}
	s.line("")
	table(s, report.Disabled, "", "DISABLED\tCHANNEL\tROOM\tWHEN\tLABEL\tCAUTION", func(j gateway.DisabledJob) []any {
		return []any{j.ID, j.Room.Channel, j.Room.ID, j.Cron, j.Label, j.Caution}
	})
	s.line(`Once Qwen Code has stopped, import again with --enable-jobs. A job with a caution needs "qtag schedule enable <id>".`)
}

func exportCommand() *cobra.Command {
	cmd := command("export [folder]", "Write cron.json, sessions.json and dingtalk-groups.json, or print them as one object")
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.Flags().Bool("force", false, "replace files of those names")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var exported admin.Exported
		err := connected(cmd, func(client *admin.Client) (err error) {
			exported, err = admin.Export.Call(cmd.Context(), client, admin.None{})
			return err
		})
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return present(cmd, exported, func(s *screen, all admin.Exported) { s.json(all, "  ") })
		}
		written, err := writeExport(args[0], exported, isSet(cmd, "force"))
		if err != nil {
			return err
		}
		return present(cmd, written, showWritten)
	}
	return cmd
}

func showWritten(s *screen, paths []string) {
	for _, path := range paths {
		s.line("Wrote %s", path)
	}
}

func writeExport(dir string, exported admin.Exported, replace bool) (written []string, err error) {
	var files map[string]json.RawMessage
	whole, err := json.Marshal(exported)
	if err = errors.Join(err, json.Unmarshal(whole, &files), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		written = append(written, filepath.Join(dir, name))
	}
	if err := refuseExisting(written...); err != nil && !replace {
		return nil, errors.Join(err, errors.New("name another folder, or give --force"))
	}
	for _, path := range written {
		var text bytes.Buffer
		if err := json.Indent(&text, files[filepath.Base(path)], "", "  "); err != nil {
			return nil, err
		}
		if err := atomicfile.Rewrite(path, append(text.Bytes(), '\n')); err != nil {
			return nil, err
		}
	}
	return written, nil
}
