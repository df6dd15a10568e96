package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"qtag/channelbase"
	"qtag/scheduler"
)

var (
	// ListJobs lists jobs, oldest first.
	ListJobs = Operation[JobFilter, []scheduler.Job]{http.MethodGet, "/workspace/jobs", (*service).jobs}
	// GetJob returns one.
	GetJob = Operation[JobRef, scheduler.Job]{http.MethodGet, "/workspace/jobs/{id}", (*service).job}
	// AddJob stores one.
	AddJob = Operation[NewJob, scheduler.Job]{http.MethodPost, "/workspace/jobs", (*service).addJob}
	// RunJob asks for one run, now or as soon as the gateway is running.
	RunJob = jobChange("run", (*scheduler.Scheduler).RunNow)
	// EnableJob lets a job fire, and forgets its failures.
	EnableJob = jobChange("enable", (*scheduler.Scheduler).Enable)
	// DisableJob stops a job until it is enabled.
	DisableJob = jobChange("disable", (*scheduler.Scheduler).Disable)
	// CancelJob deletes a job.
	CancelJob = jobChange("cancel", (*scheduler.Scheduler).Cancel)
)

// JobFilter pages through the jobs of a place. A Limit of 0 is none.
type JobFilter struct {
	Place
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

// JobRef is a job's id, or an unambiguous start of it.
type JobRef struct {
	Actor
	ID scheduler.JobID `json:"id"`
}

// NewJob is a [scheduler.Spec] as an operator gives it.
type NewJob struct {
	Actor
	Place
	When     string   `json:"when"`
	Prompt   string   `json:"prompt"`
	Zone     string   `json:"zone,omitempty"`
	Label    string   `json:"label,omitempty"`
	Workdays bool     `json:"workdays,omitempty"`
	Allow    []string `json:"allow,omitempty"`
}

func (s *service) jobs(ctx context.Context, in JobFilter) ([]scheduler.Job, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return nil, invalid("offset and limit cannot be negative")
	}
	room, err := s.locate(ctx, in.Place)
	if err != nil {
		return nil, err
	}
	jobs, err := s.Scheduler.List(ctx, scheduler.Filter{Channel: room.Channel, Chat: room.ID, Offset: in.Offset, Limit: in.Limit})
	return list(jobs), err
}

func (s *service) job(ctx context.Context, in JobRef) (scheduler.Job, error) {
	return s.Scheduler.Get(ctx, in.ID)
}

func (s *service) addJob(ctx context.Context, in NewJob) (scheduler.Job, error) {
	room, err := s.locateRoom(ctx, in.Place)
	if err != nil {
		return scheduler.Job{}, err
	}
	if zone := s.Settings().ZoneIn(room); zone != time.Local {
		in.Zone = cmp.Or(in.Zone, zone.String())
	}
	return s.Scheduler.Add(ctx, scheduler.Spec{
		Room: room, When: in.When, Zone: in.Zone, Workdays: in.Workdays, Prompt: in.Prompt, Label: in.Label, Allow: in.Allow,
		Creator: channelbase.Member{Name: in.member().Name}, // With an id, it would have to be admitted to the room.
	})
}

func jobChange(verb string, change func(*scheduler.Scheduler, context.Context, scheduler.JobID, channelbase.Member) (scheduler.Job, error)) Operation[JobRef, scheduler.Job] {
	return Operation[JobRef, scheduler.Job]{http.MethodPost, "/workspace/jobs/{id}/" + verb,
		func(s *service, ctx context.Context, in JobRef) (scheduler.Job, error) {
			return change(s.Scheduler, ctx, in.ID, in.member())
		}}
}
