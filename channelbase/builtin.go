package channelbase

import (
	"context"
	"slices"
	"strings"

	"qtag/internal/markdown"
	"qtag/internal/typed"
	"qtag/store"
)

// Why a built-in command was refused.
const (
	reasonNothingToDo Reason = "nothing_to_do"
	reasonUnconfirmed Reason = "unconfirmed"
	reasonAmbiguous   Reason = "ambiguous"
)

func (c *ChannelBase) builtinCommands() []Command {
	return []Command{
		{Name: "help", Aliases: []string{"帮助"}, Help: say.helpHelp, Repeatable: true, Run: showHelp},
		{Name: "status", Aliases: []string{"状态"}, Help: say.helpStatus, Repeatable: true, Run: showStatus},
		{Name: "who", Aliases: []string{"队列"}, Help: say.helpWho, Repeatable: true, Run: showWho},
		{Name: "clear", Aliases: []string{"reset", "new", "清空", "重置"}, Usage: "[confirm]", Help: say.helpClear, Repeatable: true, Run: clearSession},
		{Name: "cancel", Aliases: []string{"取消"}, Usage: "[ref]", Help: say.helpCancel, Repeatable: true, Run: cancelTurn},
		{Name: "retry", Aliases: []string{"重试"}, Usage: "[ref]", Help: say.helpRetry, Repeatable: true, Run: retryTurn},
	}
}

// Confirmed reports whether the arguments of a command are the word that
// confirms it, in either language.
func Confirmed(args string) bool {
	word := strings.TrimRight(typed.Fold(args), ".。!")
	return word == "confirm" || word == "确认" || word == "确定"
}

func clearSession(ctx context.Context, call *Invocation) error {
	c := call.channel
	if c.Scope().Shared(call.Room.IsGroup()) {
		if err := call.RequireOperator(); err != nil {
			return err
		}
		if !Confirmed(call.Args) {
			return &Refusal{Reason: reasonUnconfirmed, Text: say.confirmClear.With(c.CommandName("clear"))}
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) { return say.cleared, c.runner.sessions.clear(tx, call.Route) })
}

func cancelTurn(ctx context.Context, call *Invocation) error {
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) {
		pending, err := call.channel.env.pending(tx, call.Room.ID)
		if err != nil {
			return Text{}, err
		}
		// Not what was sent after it, nor what is already on its way out.
		pending = slices.DeleteFunc(pending, func(e *entry) bool { return e.ID > call.ID || e.reason != "" })
		target, err := pickToCancel(call, pending)
		if err != nil {
			return Text{}, err
		}
		if !target.belongsTo(call.Sender.ID) && call.Role < RoleOperator {
			return Text{}, &Refusal{Reason: ReasonNotOperator, Text: say.notYours.With(describeOwner(&target.Turn))}
		}
		return say.cancelled.With(describeTask(&target.Turn)), call.channel.runner.cancelEntry(tx, target, call.Sender)
	})
}

// pickToCancel prefers the sender's own turns, so that an operator who takes a
// message back does not stop a colleague's work instead.
func pickToCancel(call *Invocation, pending []*entry) (*entry, error) {
	if id, named := ParseTurnID(call.Args); named {
		pending = slices.DeleteFunc(pending, func(e *entry) bool { return e.ID != id })
	}
	var own *entry
	var running []*entry
	for _, e := range pending {
		if e.Attended() && e.belongsTo(call.Sender.ID) && (own == nil || own.state != StateRunning) {
			own = e
		}
		if e.state == StateRunning {
			running = append(running, e)
		}
	}
	here := slices.IndexFunc(running, func(e *entry) bool { return e.Route == call.Route })
	switch {
	case own != nil:
		return own, nil
	case here >= 0:
		return running[here], nil
	case len(running) == 1:
		return running[0], nil
	case len(pending) == 1:
		return pending[0], nil
	case len(pending) > 1:
		c := call.channel
		return nil, &Refusal{Reason: reasonAmbiguous, Text: say.whichTurn.With(c.CommandName("who"), c.CommandName("cancel"), pending[0].ID)}
	}
	return nil, &Refusal{Reason: reasonNothingToDo, Text: say.nothingToCancel}
}

func retryTurn(ctx context.Context, call *Invocation) error {
	e := call.channel.env
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) {
		target, err := pickToRetry(tx, call)
		if err != nil {
			return Text{}, err
		}
		if !target.belongsTo(call.Sender.ID) && call.Role < RoleOperator {
			return Text{}, &Refusal{Reason: ReasonNotOperator, Text: say.notYours.With(describeOwner(&target.Turn))}
		}
		again := target.Turn
		if _, err := call.channel.enqueue(tx, retryKey(target.ID), &again); err != nil {
			return Text{}, err
		}
		tx.AfterCommit(func() { e.log.Info("turn retried", "ref", again.ID, "of", target.ID, "by", call.Sender.ID) })
		return say.retrying.With(describeTask(&again)), nil
	})
}

// pickToRetry takes the sender's latest turn that went wrong, else the room's.
// Each turn is retried once, however many people ask.
func pickToRetry(tx *store.Tx, call *Invocation) (*entry, error) {
	id, _ := ParseTurnID(call.Args)
	candidates, err := store.All(tx, scanEntry, selectEntry+`i
		WHERE channel = $1 AND chat = $2 AND finished_at > 0 AND state IN ('interrupted', 'failed')
		AND origin NOT IN ('command', 'upkeep') AND ($3 = 0 OR id = $3)
		AND NOT EXISTS (SELECT 1 FROM qtag_inbox r WHERE r.channel = i.channel AND r.dedupe_key = 'r:T' || CAST(i.id AS TEXT))
		ORDER BY finished_at DESC, id DESC LIMIT 10`, call.Room.Channel, call.Room.ID, int64(id))
	switch {
	case err != nil:
		return nil, err
	case len(candidates) == 0:
		return nil, &Refusal{Reason: reasonNothingToDo, Text: say.nothingToRetry}
	case call.Role >= RoleOperator:
		return candidates[0], nil
	}
	return candidates[max(0, slices.IndexFunc(candidates, func(e *entry) bool { return e.belongsTo(call.Sender.ID) }))], nil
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

// describeTask says whose a turn is and how it starts, as markdown.
func describeTask(turn *Turn) Text {
	words := turn.Requests[0].Text
	if turn.Label != "" {
		words = turn.Label
	}
	owner := describeOwner(turn)
	if turn.Origin == OriginCommand {
		owner = Verbatim(turn.Requester().Markdown())
	}
	return say.task.With(markdown.Escape(markdown.Excerpt(words, 40)), owner)
}
