package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"qtag/gateway"
)

func doctorCommand() *cobra.Command {
	var options gateway.DiagnoseOptions
	cmd := withSettings(command("doctor", "Try the settings, the state, the credentials and the agent"))
	cmd.Flags().BoolVar(&options.Prompt, "prompt", false, "have the agent answer one prompt, which tries the model's key and costs tokens")
	cmd.Flags().StringVar(&options.SendTo.Room, "send", "", "post a message to this `room`, as a job would")
	cmd.Flags().StringVar(&options.SendTo.Channel, "channel", "", "the `name` of that room's channel")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		checks, err := diagnose(cmd, options)
		if err == nil {
			err = present(cmd, checks, showChecks)
		}
		if err == nil && slices.ContainsFunc(checks, func(c gateway.Check) bool { return c.Verdict == gateway.Failed }) {
			err = errors.New("not every check passed")
		}
		return err
	}
	return cmd
}

func diagnose(cmd *cobra.Command, options gateway.DiagnoseOptions) ([]gateway.Check, error) {
	config, err := quietConfig(cmd)
	if err != nil {
		return gateway.SettingsChecks(err), nil
	}
	working := startProgress(cmd, "Checking")
	defer working.stop()
	options.Progress = func(subject string) { working.say("Checking %s", subject) }
	return gateway.Diagnose(cmd.Context(), config, options)
}

func showChecks(s *screen, checks []gateway.Check) {
	for _, check := range checks {
		s.line("%-8s %s: %s", check.Verdict, check.Subject, check.Detail)
		if check.Remedy != "" {
			s.line("%-8s %s", "", check.Remedy)
		}
	}
}
