package main

import (
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
	"qtag/governor"
)

func approvalCommands() []*cobra.Command {
	show := func(s *screen, verdict admin.Verdict) { s.line("%s is %s.", verdict.ID, verdict.Choice) }
	return []*cobra.Command{
		action(command("approvals", "Show the requests that wait for a vote, in full"), admin.ListApprovals, none, showApprovals),
		action(command("approve <id> [answer]", "Let a waiting tool run, or answer the agent's question"), admin.Approve,
			func(args []string) admin.Approval {
				return admin.Approval{Vote: admin.Vote{Actor: actor(), ID: args[0]}, Answer: arg(args, 1)}
			}, show),
		action(command("deny <id>", "Refuse a waiting tool"), admin.Deny,
			func(args []string) admin.Vote { return admin.Vote{Actor: actor(), ID: args[0]} }, show),
	}
}

func showApprovals(s *screen, requests []governor.ApprovalRequest) {
	if len(requests) == 0 {
		s.line("Nothing is waiting.")
	}
	for _, r := range requests {
		var askers []string
		for _, asker := range r.Askers {
			askers = append(askers, who(asker))
		}
		s.line("%s in %s/%s for %s: %s, %d of %d votes, until %s",
			r.ID, r.Room.Channel, r.Room.ID, strings.Join(askers, ", "), r.Policy, len(r.Votes), r.Needed, cell(r.ExpiresAt))
		for line := range strings.SplitSeq(r.Detail, "\n") {
			s.line("    %s", line)
		}
	}
}

// actor is whoever is at the keyboard.
func actor() admin.Actor {
	current, err := user.Current()
	if err != nil {
		return admin.Actor{}
	}
	return admin.Actor{By: current.Username}
}
