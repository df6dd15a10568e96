package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"qtag/gateway"
	"qtag/gateway/admin"
)

// action makes cmd perform an operation. Input builds its input from the
// arguments and flags, and show prints its output unless --json is given.
func action[In, Out any](cmd *cobra.Command, op admin.Operation[In, Out], input func(args []string) In, show func(*screen, Out)) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = perform(op, input, show)
	return cmd
}

func perform[In, Out any](op admin.Operation[In, Out], input func(args []string) In, show func(*screen, Out)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var out Out
		working := startProgress(cmd, "Working")
		err := connected(cmd, func(client *admin.Client) (err error) {
			out, err = op.Call(cmd.Context(), client, input(args))
			return err
		})
		if working.stop(); err != nil {
			return err
		}
		return present(cmd, out, show)
	}
}

// present prints a result with show, unless --json is given.
func present[Out any](cmd *cobra.Command, out Out, show func(*screen, Out)) error {
	s := newScreen(cmd.OutOrStdout())
	if isSet(cmd, "json") {
		s.json(out, "  ")
	} else {
		show(s, out)
	}
	return s.flush()
}

func download[In any](op admin.Download[In], input func(args []string) In) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return connected(cmd, func(client *admin.Client) error {
			body, err := op.Open(cmd.Context(), client, input(args))
			if err != nil {
				return err
			}
			defer body.Close()
			s := newScreen(cmd.OutOrStdout())
			s.copy(body)
			return s.flush()
		})
	}
}

func connected(cmd *cobra.Command, use func(*admin.Client) error) error {
	state, err := stateDir(cmd)
	if err != nil {
		return err
	}
	connection, err := gateway.Connect(cmd.Context(), state)
	if errors.Is(err, gateway.ErrNoState) {
		return fmt.Errorf(`%w; give the folder with --state, or start with "qtag run"`, err)
	}
	if err != nil {
		return err
	}
	return errors.Join(use(connection.Client), connection.Close())
}

// command declares a command, whose use line also says how many arguments it
// takes: each <word> is required and each [word] optional.
func command(use, short string, aliases ...string) *cobra.Command {
	least := strings.Count(use, " <")
	most := least + strings.Count(use, "[")
	return &cobra.Command{Use: use, Short: short, Aliases: aliases, Args: func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > most && cmd.HasSubCommands():
			return cobra.NoArgs(cmd, args)
		case len(args) < least || len(args) > most:
			return fmt.Errorf("usage: %s", cmd.UseLine())
		case slices.Contains(args, ""): // An unset shell variable must not widen a room to everything.
			return fmt.Errorf("an argument is empty; usage: %s", cmd.UseLine())
		}
		return nil
	}}
}

// group holds subcommands, and refuses a word that is none of them.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// arg returns an optional argument.
func arg(args []string, i int) string {
	if i < 0 || i >= len(args) {
		return ""
	}
	return args[i]
}

func none([]string) admin.None { return admin.None{} }

// channelArg reads "[channel]".
func channelArg(args []string) admin.ChannelFilter { return admin.ChannelFilter{Channel: arg(args, 0)} }

// channelAnd reads "[channel] <word>".
func channelAnd(args []string) (admin.ChannelFilter, string) {
	return channelArg(args[:len(args)-1]), args[len(args)-1]
}

// placeArgs reads "[channel] [room]".
func placeArgs(args []string) admin.Place {
	return admin.Place{ChannelFilter: channelArg(args), Room: arg(args, 1)}
}

func placeFlags(flags *pflag.FlagSet, place *admin.Place) {
	flags.StringVar(&place.Channel, "channel", "", "a channel's `name`")
	flags.StringVar(&place.Room, "room", "", "a room's chat `id` or title")
}
