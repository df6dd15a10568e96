package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"qtag/channelbase"
	"qtag/gateway/admin"
)

func roomsCommand() *cobra.Command {
	var query admin.RoomQuery
	cmd := command("rooms [channel]", "List the rooms, with their ids, queues and last refusals")
	cmd.Flags().StringVar(&query.Search, "search", "", "only rooms whose title or id holds these `words`")
	cmd.Flags().BoolVar(&query.Troubled, "troubled", false, "only rooms with a backlog or a refusal")
	page := pageFlags(cmd)
	return action(cmd, admin.ListRooms, func(args []string) admin.RoomQuery {
		query.ChannelFilter, query.Offset, query.Limit = channelArg(args), page.offset, page.size()
		return query
	}, paged(page, showRooms))
}

func showRooms(s *screen, rooms []channelbase.RoomRecord) {
	heading := "CHANNEL\tID\tKIND\tACTIVE\tRUNNING\tWAITING\tUNSENT\tUNDELIVERED\tLAST REFUSAL\t"
	owned := slices.ContainsFunc(rooms, func(r channelbase.RoomRecord) bool { return r.Owner != "" })
	if owned {
		heading += "OWNER\t"
	}
	table(s, rooms, "There are no rooms to show.", heading+"TITLE", func(r channelbase.RoomRecord) []any {
		row := []any{r.Channel, r.ID, r.Kind, r.ActiveAt, r.Running, r.Waiting, r.Unsent, r.Undelivered, cmp.Or(r.ShutOut, r.Refusal)}
		if owned {
			row = append(row, r.Owner)
		}
		return append(row, r.Title)
	})
}

func whyCommand() *cobra.Command {
	cmd := command("why [channel] <room|message>", "Explain what became of a message, or of a room's latest ones")
	limit := cmd.Flags().Int("limit", 10, "how many finished turns of a room to show")
	return action(cmd, admin.Explain, func(args []string) admin.Question {
		channel, about := channelAnd(args)
		return admin.Question{ChannelFilter: channel, About: about, Limit: *limit}
	}, showExplanation)
}

func showExplanation(s *screen, e admin.Explanation) {
	for _, finding := range e.Findings {
		s.line("%s", finding)
	}
	if len(e.Findings) > 0 {
		s.line("")
	}
	showRooms(s, e.Rooms)
	s.line("")
	table(s, e.Turns, "No message is on record.", "REF\tQUEUED\tFROM\tSTATE\tREASON\tWHY", func(t admin.ExplainedTurn) []any {
		why := []string{t.Meaning, t.Detail}
		for _, tool := range t.Denied {
			why = append(why, "denied: "+tool)
		}
		why = slices.DeleteFunc(why, func(part string) bool { return part == "" })
		return []any{t.ID, t.QueuedAt, cmp.Or(t.Label, who(t.Sender), string(t.Origin)), t.State, t.Reason, strings.Join(why, "; ")}
	})
	for _, u := range e.Undelivered {
		s.line("")
		s.line("Undelivered at %s after %d attempts: %s", cell(u.FailedAt), u.Attempts, u.Error)
		s.line("  %.200s", u.Text)
	}
}

// who gives the id too, since anyone can take any name.
func who(member channelbase.Member) string {
	if member.Name == "" || member.ID == "" {
		return member.Name + string(member.ID)
	}
	return member.Name + " (" + string(member.ID) + ")"
}

// ref is empty for no turn.
func ref(turn channelbase.TurnID) string {
	if turn == 0 {
		return ""
	}
	return turn.String()
}
