package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
	"qtag/governor"
)

func pauseCommands() []*cobra.Command {
	var note string
	order := func(args []string) admin.PauseOrder {
		return admin.PauseOrder{Actor: actor(), Place: placeArgs(args), Note: note}
	}
	show := func(s *screen, result admin.PauseResult) {
		if !result.Changed {
			s.line("Nothing changed.")
		}
		showPauses(s, result.Pauses)
	}
	pause := command("pause [channel] [room]", "Cancel running turns and decline new ones, in a room, a channel or everywhere")
	pause.Flags().StringVar(&note, "note", "", "why, for the record")
	return []*cobra.Command{
		action(pause, admin.Pause, order, show),
		action(command("resume [channel] [room]", "Lift a pause"), admin.Resume, order, show),
	}
}

func showPauses(s *screen, pauses []governor.Pause) {
	table(s, pauses, "Nothing is paused.", "PAUSED\tROOM\tSINCE\tBY\tNOTE", func(p governor.Pause) []any {
		return []any{cmp.Or(p.Channel, "everything"), p.Chat, p.Since, who(p.By), p.Note}
	})
}
