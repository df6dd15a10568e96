package scheduler

import (
	"context"
	"fmt"
	"strings"

	"qtag/channelbase"
	"qtag/store"
)

type scheduleInput struct {
	Cron      string `json:"cron" jsonschema:"When to run: five-field cron such as '0 9 * * 1-5', a date such as '@once 2027-03-01 09:00', or a delay such as '@in 30m'"`
	Prompt    string `json:"prompt" jsonschema:"What you will be asked at that time. It must stand alone"`
	Recurring *bool  `json:"recurring,omitempty" jsonschema:"False runs a cron expression at its next time only. Default true"`
	Label     string `json:"label,omitempty" jsonschema:"A short name for the task"`
	Timezone  string `json:"timezone,omitempty" jsonschema:"An IANA zone, only if the member named one. Default: this chat's"`
	Workdays  bool   `json:"workdays,omitempty" jsonschema:"Follow the calendar of holidays and make-up working days"`
}

type cancelInput struct {
	ID JobID `json:"id" jsonschema:"The task's id, as list_tasks gives it"`
}

func (s *Scheduler) tools() []channelbase.Tool {
	list := channelbase.NewTool("list_tasks", "List this chat's scheduled tasks, and tell the time in its zone.", s.listTool)
	list.Harmless, list.ReadOnly = true, true
	return []channelbase.Tool{
		memberTool("schedule_task", "Schedule a prompt to run later in this chat, once or repeatedly. "+
			"Its answer is posted here. The chat is told of the new task.", s.scheduleTool),
		list,
		memberTool("cancel_task", "Cancel one of this chat's scheduled tasks for good. The chat is told.", s.cancelTool),
	}
}

// memberTool needs no vote, and so serves only a turn that a member asked for:
// nothing that runs unwatched can keep itself going.
func memberTool[In any](name, description string, run func(context.Context, *channelbase.RunningTurn, In) (string, error)) channelbase.Tool {
	tool := channelbase.NewTool(name, description, func(ctx context.Context, turn *channelbase.RunningTurn, input In) (string, error) {
		if !turn.Attended() {
			return "", refuse(ReasonUnattended, say.unattended)
		}
		return run(ctx, turn, input)
	})
	tool.Harmless = true
	return tool
}

func (s *Scheduler) scheduleTool(ctx context.Context, turn *channelbase.RunningTurn, input scheduleInput) (string, error) {
	j, err := s.draft(Spec{
		Room: turn.Room, Thread: turn.Thread, Creator: turn.Requester(), When: input.Cron, Once: input.Recurring != nil && !*input.Recurring,
		Zone: input.Timezone, Workdays: input.Workdays, Prompt: input.Prompt, Label: input.Label,
	}, s.config.Clock.Now())
	if err != nil {
		return "", err
	}
	warnings, err := s.warnings(ctx, turn.Channel(), j)
	if err != nil {
		return "", err
	}
	return s.announce(ctx, turn, func(tx *store.Tx, by actor) (channelbase.Text, error) {
		err := s.insert(tx, j, by)
		return channelbase.Paragraphs(s.confirm(say.added, &j.Job), say.agentPrompt.With(j.owner(), j.promptExcerpt()), warnings), err
	})
}

func (s *Scheduler) listTool(ctx context.Context, turn *channelbase.RunningTurn, _ struct{}) (string, error) {
	jobs, err := roomJobs(s.db.Read(ctx), turn.Room)
	if err != nil {
		return "", err
	}
	now := s.config.Clock.Now().In(turn.Channel().Settings(turn.Room.Chat).Zone())
	lines := []string{now.Format("It is now Mon 2006-01-02 15:04 -07:00 here."), describeAll(jobs).EN}
	for _, j := range jobs {
		lines = append(lines, fmt.Sprintf("The prompt of %s: %s", j.ID, j.promptExcerpt()))
	}
	return strings.Join(lines, "\n"), nil
}

func (s *Scheduler) cancelTool(ctx context.Context, turn *channelbase.RunningTurn, input cancelInput) (string, error) {
	role, err := turn.Role(ctx)
	if err != nil {
		return "", err
	}
	return s.announce(ctx, turn, func(tx *store.Tx, by actor) (channelbase.Text, error) {
		j, err := findIn(tx, turn.Room, input.ID)
		if err == nil {
			err = j.checkOwner(role, turn.Senders()...)
		}
		if err != nil {
			return channelbase.Text{}, err
		}
		return say.cancelled.With(j.name()), s.cancel(tx, j, by)
	})
}

// announce makes a change and tells the room of it in one write. The agent gets
// the same words.
func (s *Scheduler) announce(ctx context.Context, turn *channelbase.RunningTurn, do func(*store.Tx, actor) (channelbase.Text, error)) (string, error) {
	var text channelbase.Text
	err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		if text, err = do(tx, actor{turn.Requester(), turn.ID}); err != nil {
			return err
		}
		return turn.Tell(tx, text)
	})
	if err != nil {
		return "", err
	}
	return text.EN, nil
}
