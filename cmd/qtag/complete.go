package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
)

// addCompletions completes each argument by the word that stands for it in its
// command's use line, and the flags that name a channel or a room.
func addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	for flag, kind := range map[string]string{"channel": "channel", "room": "room", "send": "room"} {
		if cmd.Flags().Lookup(flag) != nil || cmd.PersistentFlags().Lookup(flag) != nil {
			// It fails only for a flag that has its function already.
			_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
				return complete(cmd, cmd.Flag("channel").Value.String(), typed, kind), cobra.ShellCompDirectiveNoFileComp
			})
		}
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(words) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kinds := []string{words[len(args)]}
	if len(args) == 0 && len(words) > 1 && words[0][0] == '[' && words[1][0] == '<' {
		kinds = words[:2] // The first may be left out.
	}
	for i, word := range kinds {
		kinds[i], _, _ = strings.Cut(strings.Trim(word, "<>[]"), "|")
	}
	if kinds[0] == "file" || kinds[0] == "folder" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	channel := ""
	if len(args) > 0 && strings.Contains(words[0], "channel") {
		channel = args[0]
	}
	return complete(cmd, channel, typed, kinds...), cobra.ShellCompDirectiveNoFileComp
}

// complete is silent about errors, which would garble the line being typed.
func complete(cmd *cobra.Command, channel, typed string, kinds ...string) (found []cobra.Completion) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	_ = connected(cmd, func(client *admin.Client) error {
		c := completer{ctx, client, admin.ChannelFilter{Channel: channel}, func(value, about string) {
			if value != "" && strings.HasPrefix(value, typed) && harmless(value) == value {
				found = append(found, cobra.CompletionWithDesc(value, harmless(about)))
			}
		}}
		for _, kind := range kinds {
			if kind == "id" { // Whose, the command or its parent tells.
				kind = strings.Fields(cmd.CommandPath())[1]
			}
			c.offer(kind)
		}
		return nil
	})
	return slices.Compact(found)
}

type completer struct {
	ctx     context.Context
	client  *admin.Client
	channel admin.ChannelFilter
	add     func(value, about string)
}

func listed[In, Out any](c completer, op admin.Operation[In, Out], in In) Out {
	out, _ := op.Call(c.ctx, c.client, in)
	return out
}

func (c completer) offer(kind string) {
	switch kind {
	case "channel":
		for _, channel := range listed(c, admin.GetStatus, admin.None{}).Channels {
			c.add(channel.Channel, "channel")
		}
	case "room":
		for _, room := range listed(c, admin.ListRooms, admin.RoomQuery{ChannelFilter: c.channel}) {
			c.add(string(room.ID), room.Title)
		}
	case "schedule":
		for _, job := range listed(c, admin.ListJobs, admin.JobFilter{}) {
			c.add(string(job.ID), job.Label)
		}
	case "approve", "deny":
		for _, request := range listed(c, admin.ListApprovals, admin.None{}) {
			c.add(cell(request.ID), strings.SplitN(request.Detail, "\n", 2)[0])
		}
	case "code", "pairing":
		for _, pairing := range listed(c, admin.ListPairings, c.channel) {
			c.add(map[string]string{"code": pairing.Code, "pairing": pairing.ID}[kind], pairing.Name)
		}
	}
}
