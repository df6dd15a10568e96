package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"qtag/gateway"
	"qtag/gateway/admin"
)

func reloadCommand() *cobra.Command {
	return action(command("reload", "Apply the settings file to the running gateway"), admin.Reload, none, showReloaded)
}

func showReloaded(s *screen, report admin.Reloaded) {
	if len(report.Changed) == 0 {
		s.line("Reloaded. No setting has changed.")
	}
	for _, path := range report.Changed {
		s.line("Changed %s", path)
	}
	for _, fact := range []struct {
		what     string
		channels []string
	}{{"Started", report.Started}, {"Stopped", report.Stopped}, {"Reconnected", report.Reconnected}, {"Started a new agent for", report.NewAgent}} {
		if len(fact.channels) > 0 {
			s.line("%s %s.", fact.what, strings.Join(fact.channels, ", "))
		}
	}
	for _, warning := range report.Warnings {
		s.line("Line %d: %s: %s", warning.Line, warning.Field, warning.Message)
	}
	for _, path := range report.NeedRestart {
		s.line("Not in force until a restart: %s", path)
	}
}

// catchHangups keeps SIGHUP from ending the process, from now until stop.
func catchHangups() (hangups <-chan os.Signal, stop func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	return caught, func() { signal.Stop(caught) }
}

// runReloading is Run, with a reload at each signal.
func runReloading(ctx context.Context, g *gateway.Gateway, signals <-chan os.Signal) error {
	ended := make(chan error, 1)
	go func() { ended <- g.Run(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-signals:
			_, _ = g.Reload(ctx) // The gateway logs how it went.
		}
	}
}
