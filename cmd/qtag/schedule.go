package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
	"qtag/scheduler"
)

func scheduleCommand() *cobra.Command {
	list := func(cmd *cobra.Command) *cobra.Command {
		page := pageFlags(cmd)
		return action(cmd, admin.ListJobs, func(args []string) admin.JobFilter {
			return admin.JobFilter{Place: placeArgs(args), Offset: page.offset, Limit: page.size()}
		}, paged(page, showJobs))
	}
	job := func(args []string) admin.JobRef { return admin.JobRef{Actor: actor(), ID: scheduler.JobID(args[0])} }
	done := func(what string) func(*screen, scheduler.Job) {
		return func(s *screen, j scheduler.Job) { s.line("Job %s (%s) %s.", j.ID, j.Label, what) }
	}
	schedule := list(command("schedule", "List and manage jobs"))
	schedule.AddCommand(
		list(command("list [channel] [room]", "List jobs")),
		action(command("show <id>", "Show a job, and how its last run went", "inspect"), admin.GetJob, job, showJob),
		action(command("run <id>", "Run a job once, now"), admin.RunJob, job, done("will run as soon as its channel can")),
		action(command("enable <id>", "Let a job fire"), admin.EnableJob, job, done("is enabled")),
		action(command("disable <id>", "Stop a job until it is enabled"), admin.DisableJob, job, done("is disabled")),
		action(command("cancel <id>", "Delete a job"), admin.CancelJob, job, done("is cancelled")),
		addJobCommand())
	return schedule
}

func addJobCommand() *cobra.Command {
	var job admin.NewJob
	cmd := command("add <channel> <room> <when> <prompt>", `Add a job, at "0 9 * * 1-5", "@once 2027-03-01 09:00" or "@in 30m"`)
	cmd.Flags().StringVar(&job.Zone, "tz", "", "the time `zone` (default the room's)")
	cmd.Flags().StringVar(&job.Label, "label", "", "its name (default the prompt's first words)")
	cmd.Flags().BoolVar(&job.Workdays, "workdays", false, "follow the holidays and make-up days of the calendar")
	cmd.Flags().StringArrayVar(&job.Allow, "allow", nil, "a `pattern` of commands that it may run; can be repeated")
	return action(cmd, admin.AddJob, func(args []string) admin.NewJob {
		job.Actor, job.Place, job.When, job.Prompt = actor(), placeArgs(args), args[2], args[3]
		return job
	}, showJob)
}

func showJobs(s *screen, jobs []scheduler.Job) {
	table(s, jobs, "There are no jobs.", "ID\tCHANNEL\tROOM\tWHEN\tZONE\tNEXT\tLAST\tREASON\tLABEL", func(j scheduler.Job) []any {
		return []any{j.ID, j.Room.Channel, j.Room.ID, j.Cron, j.Zone, nextRun(j), j.LastStatus, j.LastReason, j.Label}
	})
}

func showJob(s *screen, j scheduler.Job) {
	when := j.Cron + " in " + j.Zone
	if j.Workdays {
		when += ", on working days"
	}
	for _, fact := range [][2]string{
		{"id", string(j.ID)}, {"label", j.Label}, {"room", j.Room.Channel + "/" + string(j.Room.ID)},
		{"when", when}, {"next", nextRun(j)}, {"set by", who(j.CreatedBy)}, {"may run", strings.Join(j.Allow, "; ")},
		{"last run", strings.TrimSpace(cell(j.LastFiredAt) + " " + ref(j.LastTurn) + " " + string(j.LastStatus))},
		{"because", cmp.Or(j.LastError, string(j.LastReason))}, {"denied", strings.Join(j.LastDenied, "; ")}, {"prompt", j.Prompt},
	} {
		if fact[1] != "" {
			s.line("%-9s %s", fact[0], fact[1])
		}
	}
}

// nextRun is in the job's own zone, to agree with its cron.
func nextRun(j scheduler.Job) string {
	zone, err := time.LoadLocation(j.Zone)
	switch {
	case !j.Enabled:
		return "disabled"
	case err != nil || j.NextAt.IsZero():
		return cell(j.NextAt)
	}
	return j.NextAt.In(zone).Format(time.DateTime)
}
