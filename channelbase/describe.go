package channelbase

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"qtag/internal/markdown"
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
	pending, err := c.env.pending(c.env.db.Read(ctx), call.Room.ID)
	if err != nil {
		return err
	}
	running := 0
	for _, e := range pending {
		if e.state == StateRunning {
			running++
		}
	}
	undelivered, err := c.env.records.Undelivered(ctx, c.env.name, call.Room.ID)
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
		say.statusRoom.With(running, len(pending)-running, len(undelivered)),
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
		lines = append(lines, line.With(describeTask(&e.Turn), e.ID, c.env.clock.Since(e.QueuedAt).Round(time.Second)))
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
