package channelbase

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"qtag/internal/markdown"
	"qtag/store"
)

// maxListed is how many turns /who shows.
const maxListed = 10

func showHelp(ctx context.Context, call *Invocation) error {
	c := call.channel
	var entries []Text
	for _, command := range c.commands.all {
		entries = append(entries, say.helpEntry.With(strings.TrimSpace(c.CommandName(command.Name)+" "+command.Usage), command.Help))
	}
	for _, name := range c.env.terms().AgentCommands {
		entries = append(entries, say.helpEntry.With("/"+strings.TrimPrefix(name, "/"), say.helpAgent))
	}
	return call.Reply(ctx, Paragraphs(say.helpIntro, Lines(entries...)))
}

func showStatus(ctx context.Context, call *Invocation) error {
	c := call.channel
	backlog, _, err := store.One(c.env.db.Read(ctx), func(row store.Row) (b Backlog, err error) {
		err = row.Scan(&b.Running, &b.Waiting, &b.Undelivered)
		return b, err
	}, `SELECT COUNT(CASE WHEN state = 'running' THEN 1 END), COUNT(CASE WHEN state = 'waiting' THEN 1 END),
			(SELECT COUNT(*) FROM qtag_outbox WHERE channel = $1 AND chat = $2 AND failed_at > 0)
		FROM qtag_inbox WHERE channel = $1 AND chat = $2 AND finished_at = 0 AND origin <> 'command'`, c.env.name, call.Room.ID)
	if err != nil {
		return err
	}
	calls, err := c.outbox.calls.thisMonth(c.env.db.Read(ctx))
	if err != nil {
		return err
	}
	usage := say.statusCalls.With(calls)
	if quota := c.env.terms().callQuota; quota > 0 {
		usage = say.statusQuota.With(calls, quota)
	}
	role := [...]Text{RoleMember: say.roleMember, RoleOperator: say.roleOperator, RoleAdmin: say.roleAdmin}[min(call.Role, RoleAdmin)]
	return call.Reply(ctx, Lines(
		say.statusRoom.With(backlog.Running, backlog.Waiting, backlog.Undelivered),
		say.statusModes.With(c.Scope(), c.Settings(call.Room.Chat).DispatchMode, c.env.terms().ApprovalMode),
		say.statusYou.With(markdown.Code(string(call.Sender.ID)), role),
		usage))
}

func showWho(ctx context.Context, call *Invocation) error {
	c := call.channel
	session, err := c.env.router.Session(ctx, call.Route)
	if err != nil {
		return err
	}
	pending, err := c.env.pending(c.env.db.Read(ctx), call.Room.ID)
	if err != nil {
		return err
	}
	sharing, id := say.privateSession, say.noSession
	if c.Scope().Shared(call.Room.IsGroup()) {
		sharing = say.sharedSession
	}
	if session.ID != "" {
		id = Verbatim(markdown.Code(string(session.ID)))
	}
	// The name only: where it lies on the server is not the room's business.
	lines := []Text{say.whoSession.With(id, sharing), say.whoWorkspace.With(markdown.Escape(filepath.Base(c.Workspace(call.Room.Chat))))}
	for _, e := range pending[:min(len(pending), maxListed)] {
		line := say.whoWaiting
		if e.state == StateRunning {
			line = say.whoRunning
		}
		lines = append(lines, line.With(c.env.describeTask(&e.Turn), e.ID, c.env.clock.Since(e.QueuedAt).Round(time.Second)))
	}
	switch {
	case len(pending) == 0:
		lines = append(lines, say.whoIdle)
	case len(pending) > maxListed:
		lines = append(lines, say.whoMore.With(len(pending)-maxListed))
	}
	return call.Reply(ctx, Lines(lines...))
}

// Markdown returns the member's name, or failing that their id, as inert text.
func (m Member) Markdown() string {
	return markdown.Escape(markdown.Excerpt(cmp.Or(strings.TrimSpace(m.Name), string(m.ID), "?"), 40))
}

// describeOwner says whose a turn is, as markdown.
func describeOwner(turn *Turn) Text {
	if !turn.Attended() {
		return say.unaskedTask
	}
	var names []string
	for _, sender := range turn.Senders() {
		names = append(names, sender.Markdown())
	}
	return Verbatim(strings.Join(names, ", "))
}

// describeTask says whose a turn is and how it starts, as markdown. It masks
// first, since a secret that has been cut or escaped would not be found.
func (e *env) describeTask(turn *Turn) Text {
	words := turn.Requests[0].Text
	if turn.Label != "" {
		words = turn.Label
	}
	owner := describeOwner(turn)
	if turn.Origin == OriginCommand {
		owner = Verbatim(turn.Requester().Markdown())
	}
	return say.task.With(markdown.Escape(markdown.Excerpt(e.masker.Mask(words), 40)), owner)
}
