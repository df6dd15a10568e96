package scheduler

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/typed"
	"qtag/store"
)

// Filter picks jobs to list. The zero value picks all.
type Filter struct {
	Channel string
	Chat    channelbase.ChatID
	// Offset and Limit page through them. A Limit of 0 is none.
	Offset, Limit int
}

// List returns jobs, oldest first.
func (s *Scheduler) List(ctx context.Context, filter Filter) ([]Job, error) {
	where := `WHERE $1 IN ('', channel) AND $2 IN ('', chat)`
	if filter.Channel != "" && filter.Chat != "" {
		where = `WHERE channel = $1 AND chat = $2` // can use the index
	}
	return store.All(s.db.Read(ctx), func(row store.Row) (Job, error) {
		j, err := scanJob(row)
		if err != nil {
			return Job{}, err
		}
		return j.Job, nil
	}, selectJob+where+` ORDER BY seq LIMIT $3 OFFSET $4`, filter.Channel, string(filter.Chat), cmp.Or(max(filter.Limit, 0), math.MaxInt32), max(filter.Offset, 0))
}

// Get returns a job. Here and in the methods that change one, an id that matches
// no job, or several, is a [*channelbase.Refusal] with [ReasonUnknownJob].
func (s *Scheduler) Get(ctx context.Context, id JobID) (Job, error) {
	j, err := findAnywhere(s.db.Read(ctx), id)
	if err != nil {
		return Job{}, err
	}
	return j.Job, nil
}

// RunNow asks for one run, even of a disabled job, and uses a one-off up. If the
// channel is running here, what would stop the run is returned as an error.
// Otherwise the request is stored for when it does.
func (s *Scheduler) RunNow(ctx context.Context, id JobID, by channelbase.Member) (Job, error) {
	job, err := s.Get(ctx, id)
	if err == nil {
		err = s.checkNow(ctx, &job)
	}
	if err != nil {
		return Job{}, err
	}
	return s.apply(ctx, job.ID, by, s.askForRun)
}

// Enable lets a job fire from now on, in the room's present workspace, and
// forgets its failures.
func (s *Scheduler) Enable(ctx context.Context, id JobID, by channelbase.Member) (Job, error) {
	return s.apply(ctx, id, by, s.enable)
}

// Disable stops a job until it is enabled. A queued run does not start.
func (s *Scheduler) Disable(ctx context.Context, id JobID, by channelbase.Member) (Job, error) {
	return s.apply(ctx, id, by, s.disable)
}

// Cancel deletes a job and returns it as it was. A queued run does not start, and
// one that is under way in this process is stopped.
func (s *Scheduler) Cancel(ctx context.Context, id JobID, by channelbase.Member) (Job, error) {
	return s.apply(ctx, id, by, s.cancel)
}

// change is one of the things that can be done to a job.
type change func(tx *store.Tx, j *record, by actor) error

func (s *Scheduler) apply(ctx context.Context, id JobID, by channelbase.Member, do change) (Job, error) {
	var j *record
	err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		if j, err = findAnywhere(tx, id); err != nil {
			return err
		}
		return do(tx, j, actor{Member: by})
	})
	if err != nil {
		return Job{}, err
	}
	return j.Job, nil
}

func (s *Scheduler) checkNow(ctx context.Context, j *Job) (obstacle error) {
	if channel, running := s.channels.get(j.Room.Channel); running {
		_, obstacle = s.check(ctx, channel, j)
	}
	return obstacle
}

func (s *Scheduler) askForRun(tx *store.Tx, j *record, by actor) error {
	j.AskedAt = s.config.Clock.Now()
	return s.store(tx, j, j.event(EventRunAsked, by))
}

func (s *Scheduler) enable(tx *store.Tx, j *record, by actor) error {
	now, wasEnabled := s.config.Clock.Now(), j.Enabled
	j.Enabled, j.ConsecutiveFailures, j.Told, j.Cwd = true, 0, "", ""
	if channel, _ := s.channels.get(j.Room.Channel); channel != nil && j.Room.Kind != "" {
		j.Cwd = channel.Workspace(j.Room.Chat)
	}
	switch {
	case wasEnabled:
	case j.Recurring:
		if err := s.start(j, now); err != nil {
			return err
		}
	default: // if its time has passed, it is owed like any that was missed
		j.CheckAt, j.Owed = j.NextAt, false
	}
	return s.store(tx, j, j.event(EventEnabled, by))
}

func (s *Scheduler) disable(tx *store.Tx, j *record, by actor) error {
	if _, err := withdrawRuns(tx, j.ID); err != nil {
		return err
	}
	j.Enabled, j.AskedAt = false, time.Time{}
	return s.store(tx, j, j.event(EventDisabled, by))
}

func (s *Scheduler) cancel(tx *store.Tx, j *record, by actor) error {
	runs, err := withdrawRuns(tx, j.ID)
	if err == nil {
		err = j.delete(tx)
	}
	if channel, _ := s.channels.get(j.Room.Channel); channel != nil {
		for _, turn := range runs {
			err = cmp.Or(err, channel.Cancel(tx, turn, by.Member))
		}
	} else {
		tx.Notify(topicCancelled, "")
	}
	if err != nil {
		return err
	}
	return s.emit(tx, j.event(EventCancelled, by))
}

// idPrefix reads an id as people copy it out of a message.
func idPrefix(text JobID) string {
	return strings.Trim(typed.Fold(string(text)), "#`\"'“”‘’「」()[]<>.,:;!。 ")
}

func findAnywhere(r store.Reader, id JobID) (*record, error) {
	prefix := idPrefix(id)
	if strings.Trim(prefix, "0123456789abcdef") != "" {
		return pick(nil, id)
	}
	jobs, err := store.All(r, scanJob, selectJob+`WHERE id >= $1 AND id < $2 LIMIT 2`, prefix, prefix+"g")
	if err != nil {
		return nil, err
	}
	return pick(jobs, id)
}

// findIn looks no further than a room, so that others' jobs seem not to exist.
func findIn(r store.Reader, room channelbase.Room, id JobID) (*record, error) {
	jobs, err := roomJobs(r, room)
	if err != nil {
		return nil, err
	}
	return pick(jobs, id)
}

func pick(jobs []*record, id JobID) (*record, error) {
	prefix := idPrefix(id)
	jobs = slices.DeleteFunc(jobs, func(j *record) bool { return !strings.HasPrefix(string(j.ID), prefix) })
	switch {
	case prefix == "":
		return nil, refuse(ReasonUnknownJob, say.noID)
	case len(jobs) == 0:
		return nil, refuse(ReasonUnknownJob, say.noSuchJob.With(quote(string(id))))
	case len(jobs) > 1:
		return nil, refuse(ReasonUnknownJob, say.ambiguous.With(quote(string(id))))
	}
	return jobs[0], nil
}

// checkOwner lets an operator change a job, or its creator acting alone.
func (j *Job) checkOwner(role channelbase.Role, askers ...channelbase.Member) error {
	stranger := func(m channelbase.Member) bool { return m.ID == "" || m.ID != j.CreatedBy.ID }
	if role < channelbase.RoleOperator && slices.ContainsFunc(askers, stranger) {
		return refuse(channelbase.ReasonNotOperator, say.notYours.With(j.owner()))
	}
	return nil
}
