package scheduler

import (
	"strings"
	"time"

	"qtag/channelbase"
)

// JobID names a job: eight hex digits. Any unambiguous start of it will do too.
type JobID string

// sourcePrefix and a job's id make the Source of its turns.
const sourcePrefix = "job:"

// jobOf returns the job that a turn is a run of, if it is one.
func jobOf(turn *channelbase.Turn) (JobID, bool) {
	id, ok := strings.CutPrefix(turn.Source, sourcePrefix)
	return JobID(id), ok && turn.Origin == channelbase.OriginJob
}

// Status is how a job's last run went.
type Status string

// The statuses. A job that has not run has none.
const (
	// StatusOK says that the answer was delivered, or that there was nothing to post.
	StatusOK      Status = "ok"
	StatusError   Status = "error"
	StatusSkipped Status = "skipped"
)

// Spec describes a job to add. Room, When and Prompt are required.
type Spec struct {
	// Room needs only its channel and its chat's ID if it has spoken before.
	Room   channelbase.Room     `json:"room"`
	Thread channelbase.ThreadID `json:"thread,omitempty"`
	// When is five-field cron, "@once 2027-03-01 09:00", "@once:<epoch ms>" or "@in 30m".
	When string `json:"when"`
	// Once makes a cron expression fire at its next time only.
	Once bool `json:"once,omitempty"`
	// Zone is an IANA name. It defaults to the room's or, if the channel is not
	// attached, the host's.
	Zone string `json:"zone,omitempty"`
	// Workdays makes a recurring job follow [Settings.Calendar].
	Workdays bool   `json:"workdays,omitempty"`
	Prompt   string `json:"prompt"`
	// Label defaults to the prompt's first words.
	Label string `json:"label,omitempty"`
	// Allow lists patterns of the commands that the job may run with no approval.
	Allow []string `json:"allow,omitempty"`
	// Creator, if it has an ID, must still be admitted each time the job fires.
	Creator channelbase.Member `json:"creator,omitzero"`
	// Disabled stores the job for someone to enable. Its time may then be past.
	Disabled bool `json:"disabled,omitempty"`
	// Key makes adding idempotent: if the room has a job with this key, that job
	// is returned as it is.
	Key string `json:"key,omitempty"`
}

// Job is a stored prompt and its times.
type Job struct {
	ID     JobID                `json:"id"`
	Key    string               `json:"key,omitempty"`
	Room   channelbase.Room     `json:"room"`
	Thread channelbase.ThreadID `json:"thread,omitempty"`
	// Cwd is the workspace that the job was set for, and the only one it runs in.
	// A job that was added with no channel attached gets it when it first fires.
	Cwd string `json:"cwd,omitempty"`
	// Cron is five fields or, for a one-off, "@once:<epoch ms>".
	Cron      string             `json:"cron"`
	Zone      string             `json:"zone"`
	Workdays  bool               `json:"workdays,omitempty"`
	Prompt    string             `json:"prompt"`
	Label     string             `json:"label"`
	Allow     []string           `json:"allow,omitempty"`
	Recurring bool               `json:"recurring"`
	Enabled   bool               `json:"enabled"`
	CreatedBy channelbase.Member `json:"createdBy,omitzero"`
	CreatedAt time.Time          `json:"createdAt"`
	// NextAt is when it is due if it is enabled. For a one-off that is waiting or
	// running, that is in the past.
	NextAt time.Time `json:"nextAt,omitzero"`

	Runs        int                `json:"runs"`
	LastFiredAt time.Time          `json:"lastFiredAt,omitzero"`
	LastTurn    channelbase.TurnID `json:"lastTurn,omitempty"`
	LastStatus  Status             `json:"lastStatus,omitempty"`
	// LastReason and LastError are why the last run failed or was skipped.
	LastReason channelbase.Reason `json:"lastReason,omitempty"`
	LastError  string             `json:"lastError,omitempty"`
	// LastDenied describes the tool calls that the last run was not allowed.
	LastDenied          []string `json:"lastDenied,omitempty"`
	ConsecutiveFailures int      `json:"consecutiveFailures"`
}

func (j *Job) turn(key string) channelbase.ProactiveTurn {
	source := sourcePrefix + string(j.ID)
	return channelbase.ProactiveTurn{
		Key: source + ":" + key, Chat: j.Room.Chat, Thread: j.Thread, Prompt: j.Prompt, Origin: channelbase.OriginJob,
		Creator: j.CreatedBy, Source: source, Label: j.Label, Allow: j.Allow,
	}
}

// creator is who a job's runs are attributed to.
func (j *Job) creator(turn channelbase.TurnID) actor { return actor{j.CreatedBy, turn} }
