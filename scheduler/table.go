package scheduler

import (
	"encoding/json"
	"fmt"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// qtag_jobs has a row for each job; the columns beside its body are there to be
// searched. qtag_job_runs has one for each run, from its queueing until its
// answer is delivered. qtag_held_webhooks has those that wait for their room, and
// keeps each until its turn, once it has one, is over.
var schema = store.Schema{Name: "scheduler", Steps: []string{`
	CREATE TABLE qtag_jobs (
		seq        {{serial}},
		id         TEXT NOT NULL,
		channel    TEXT NOT NULL,
		chat       TEXT NOT NULL,
		wake_at    BIGINT NOT NULL,
		planned_at BIGINT NOT NULL,
		monthly    BIGINT NOT NULL,
		body       TEXT NOT NULL
	);
	CREATE UNIQUE INDEX qtag_jobs_id ON qtag_jobs (id);
	CREATE INDEX qtag_jobs_room ON qtag_jobs (channel, chat, monthly);
	CREATE INDEX qtag_jobs_wake ON qtag_jobs (channel, wake_at);
	CREATE INDEX qtag_jobs_planned ON qtag_jobs (channel, planned_at);

	CREATE TABLE qtag_job_runs (
		turn      BIGINT PRIMARY KEY,
		job       TEXT NOT NULL,
		withdrawn BOOLEAN NOT NULL DEFAULT FALSE
	);
	CREATE INDEX qtag_job_runs_job ON qtag_job_runs (job);

	CREATE TABLE qtag_held_webhooks (
		seq        {{serial}},
		channel    TEXT NOT NULL,
		chat       TEXT NOT NULL,
		dedupe_key TEXT NOT NULL,
		reason     TEXT NOT NULL,
		wake_at    BIGINT NOT NULL,
		turn       BIGINT NOT NULL DEFAULT 0,
		body       TEXT NOT NULL
	);
	CREATE INDEX qtag_held_webhooks_room ON qtag_held_webhooks (channel, chat, seq)`,
}}

// record is a job with the scheduler's own notes on it.
type record struct {
	Job
	// Revision rises with each change, so that a write can tell whether what was
	// checked before it still stands.
	Revision int64 `json:"revision"`
	// CheckAt is when the job is next looked at: at NextAt, or sooner to ask the
	// calendar, or later to try again. It is zero while a one-off is under way.
	CheckAt time.Time `json:"checkAt,omitzero"`
	// PlannedAt is when the next time of a recurring job was worked out.
	PlannedAt time.Time `json:"plannedAt,omitzero"`
	// Owed says that NextAt has come, and that its run has been put off.
	Owed bool `json:"owed,omitempty"`
	// AskedAt is when someone asked for a run that is yet to be queued.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Monthly is about how many times a month it fires.
	Monthly int `json:"monthly,omitempty"`
	// Told is the lasting obstacle that the room has already heard of.
	Told channelbase.Reason `json:"told,omitempty"`
}

const selectJob = `SELECT body FROM qtag_jobs `

func scanJob(row store.Row) (*record, error) {
	var body []byte
	if err := row.Scan(&body); err != nil {
		return nil, err
	}
	j := new(record)
	if err := json.Unmarshal(body, j); err != nil {
		return nil, fmt.Errorf("a stored job is damaged: %w", err)
	}
	return j, nil
}

// loadJob returns nil if there is no such job.
func loadJob(r store.Reader, id JobID) (*record, error) {
	j, _, err := store.One(r, scanJob, selectJob+`WHERE id = $1`, string(id))
	return j, err
}

func roomJobs(r store.Reader, room channelbase.Room) ([]*record, error) {
	return store.All(r, scanJob, selectJob+`WHERE channel = $1 AND chat = $2 ORDER BY seq`, room.Channel, string(room.ID))
}

func (j *record) save(tx *store.Tx) error {
	j.Revision++
	body, err := json.Marshal(j)
	if err != nil {
		return err
	}
	var wake, planned, monthly int64
	if j.Enabled {
		wake, planned, monthly = store.Millis(j.CheckAt), store.Millis(j.PlannedAt), int64(j.Monthly)
	}
	if !j.AskedAt.IsZero() {
		wake = 1 // whatever the clock says
	}
	return tx.Do(`INSERT INTO qtag_jobs (id, channel, chat, wake_at, planned_at, monthly, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET wake_at = excluded.wake_at, planned_at = excluded.planned_at, monthly = excluded.monthly, body = excluded.body`,
		string(j.ID), j.Room.Channel, string(j.Room.ID), wake, planned, monthly, string(body))
}

func (j *record) delete(tx *store.Tx) error {
	return tx.Do(`DELETE FROM qtag_jobs WHERE id = $1`, string(j.ID))
}

func openRuns(r store.Reader, id JobID) ([]channelbase.TurnID, error) {
	return store.All(r, store.Column[channelbase.TurnID], `SELECT turn FROM qtag_job_runs WHERE job = $1`, string(id))
}

// withdrawRuns keeps a job's queued runs from starting, in whichever process.
func withdrawRuns(tx *store.Tx, id JobID) ([]channelbase.TurnID, error) {
	return store.All(tx, store.Column[channelbase.TurnID], `UPDATE qtag_job_runs SET withdrawn = TRUE WHERE job = $1 RETURNING turn`, string(id))
}

// findRun returns the job of a turn that is an open run.
func findRun(r store.Reader, turn channelbase.TurnID) (id JobID, open bool, err error) {
	return store.One(r, store.Column[JobID], `SELECT job FROM qtag_job_runs WHERE turn = $1`, int64(turn))
}

func closeRun(tx *store.Tx, turn channelbase.TurnID) error {
	return tx.Do(`DELETE FROM qtag_job_runs WHERE turn = $1`, int64(turn))
}
