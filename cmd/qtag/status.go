package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"qtag/channelbase"
	"qtag/gateway/admin"
)

func statusCommand() *cobra.Command {
	return action(command("status", "Show each channel's link, backlog and calls, and the agents"),
		admin.GetStatus, none, showStatus)
}

func showStatus(s *screen, status admin.Status) {
	switch {
	case status.PID != 0:
		s.line("Running since %s, as process %d.", cell(status.StartedAt), status.PID)
	case status.Running:
		s.line("Running elsewhere since %s.", cell(status.StartedAt))
	default:
		s.line("Not running.")
	}
	s.line("")
	table(s, status.Channels, "There is no channel.", "CHANNEL\tLINK\tROOMS\tRUNNING\tWAITING\tUNSENT\tUNDELIVERED\tCALLS\tPROBLEM",
		func(c channelbase.Status) []any {
			calls := strconv.Itoa(c.Calls)
			if c.CallQuota > 0 {
				calls = fmt.Sprintf("%d/%d", c.Calls, c.CallQuota)
			}
			return []any{c.Channel, c.Link, c.Rooms, c.Running, c.Waiting, c.Unsent, c.Undelivered, calls, c.Problem}
		})
	if len(status.Agents) > 0 {
		s.line("")
		table(s, status.Agents, "", "AGENT\tCHANNELS\tSTATE\tSESSIONS\tRESTARTS\tLAST ERROR", func(a admin.AgentStatus) []any {
			state := string(a.State)
			if a.CrashLoop {
				state += " (crash loop)"
			}
			return []any{a.Agent, strings.Join(a.Channels, ","), state, a.Sessions, a.Restarts, a.LastError}
		})
	}
	if len(status.Replicas) > 0 {
		s.line("")
		table(s, status.Replicas, "", "REPLICA\tSINCE\tROOMS\tLINKS\tAGENTS", replicaRow)
	}
	if len(status.Budgets) > 0 {
		s.line("")
		showBalances(s, status.Budgets)
	}
	if len(status.Pauses) > 0 {
		s.line("")
		showPauses(s, status.Pauses)
	}
}

func replicaRow(r admin.Replica) []any {
	var links, agents []string
	for _, link := range r.Links {
		links = append(links, link.Channel+" "+string(link.Link))
	}
	for _, a := range r.Agents {
		agents = append(agents, string(a.State))
	}
	return []any{r.ID, r.JoinedAt, r.Rooms, strings.Join(links, ", "), strings.Join(agents, ", ")}
}
