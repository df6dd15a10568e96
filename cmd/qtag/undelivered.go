package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"qtag/channelbase"
	"qtag/gateway/admin"
)

func undeliveredCommand() *cobra.Command {
	var query admin.UndeliveredQuery
	cmd := command("undelivered [channel] [room]", "List the messages that were given up on in the last week, newest first")
	cmd.Flags().IntVar(&query.Limit, "limit", 100, "how many to show")
	cmd.Flags().Int64Var(&query.Before, "before", 0, "only those before this `id`, for the next page")
	return action(cmd, admin.ListUndelivered, func(args []string) admin.UndeliveredQuery {
		query.Place = placeArgs(args)
		return query
	}, func(s *screen, messages []channelbase.Undelivered) {
		table(s, messages, "No message is undelivered.", "ID\tFAILED\tCHANNEL\tROOM\tTURN\tERROR\tTEXT", func(u channelbase.Undelivered) []any {
			return []any{u.ID, u.FailedAt, u.Channel, u.Chat, ref(u.Turn), u.Error, fmt.Sprintf("%.60s", u.Text)}
		})
		if n := len(messages); n > 0 && n == query.Limit {
			s.line("There may be more: add --before %d.", messages[n-1].ID)
		}
	})
}

func resendCommand() *cobra.Command {
	var id int64
	cmd := command("resend <id>", "Try an undelivered message again")
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if id, err = strconv.ParseInt(args[0], 10, 64); err != nil {
			return fmt.Errorf(`%q is not a number from the ID column of "qtag undelivered"`, args[0])
		}
		return nil
	}
	return action(cmd, admin.Resend, func([]string) admin.MessageRef { return admin.MessageRef{Actor: actor(), ID: id} },
		func(s *screen, u channelbase.Undelivered) { s.line("Message %d is queued for %s.", u.ID, u.Chat) })
}
