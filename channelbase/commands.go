package channelbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/internal/typed"
	"qtag/store"
)

const commandTimeout = time.Minute

// commands recognises commands, and runs those that the inbox has stored.
type commands struct {
	*env
	channel *ChannelBase
	lanes   *lanes.Set[ChatID]

	prefix  string // folded; ends in a space if it is a word of its own
	all     []*Command
	named   map[string]*Command
	phrases map[string]*Command
}

func newCommands(c *ChannelBase) *commands {
	cs := &commands{env: c.env, channel: c, named: map[string]*Command{}, phrases: map[string]*Command{}}
	cs.prefix = strings.TrimPrefix(typed.Fold(cs.config.CommandPrefix), "/")
	if cs.prefix != "" && strings.HasSuffix(cs.config.CommandPrefix, " ") {
		cs.prefix += " "
	}
	cs.lanes = lanes.New(cs.clock, cs.step, func(chat ChatID, err error) {
		cs.log.Error("cannot run a command; trying again", "chat", chat, "error", err)
	})
	return cs
}

// CommandName returns a command as members type it here, such as "/retry".
func (c *ChannelBase) CommandName(name string) string { return "/" + c.commands.prefix + name }

func (cs *commands) register(offered []Command) error {
	for _, name := range cs.config.DisabledCommands {
		i := slices.IndexFunc(offered, func(c Command) bool { return c.Name == strings.TrimPrefix(typed.Fold(name), "/") })
		if i < 0 {
			return fmt.Errorf("DisabledCommands: there is no command named %q", name)
		}
		offered = slices.Delete(offered, i, i+1)
	}
	for _, command := range offered {
		if command.Name == "" || command.Run == nil {
			return fmt.Errorf("command %q needs a Name and a Run", command.Name)
		}
		cs.all = append(cs.all, &command)
		for _, name := range append([]string{command.Name}, command.Aliases...) {
			if cs.named[typed.Fold(name)] != nil {
				return fmt.Errorf("two commands are named %q", name)
			}
			cs.named[typed.Fold(name)] = &command
		}
		for _, phrase := range command.Phrases {
			cs.phrases[typed.Fold(phrase)] = &command
		}
	}
	return nil
}

// match finds the command that a message invokes, and fills in Name and Args.
func (cs *commands) match(text string) (command *Command, call Invocation, ok bool) {
	name, args, slashed := typed.Command(text)
	if !slashed {
		const longestPhrase = 64
		colon := strings.IndexAny(text[:min(len(text), longestPhrase)], ":：")
		if colon < 0 || cs.prefix != "" {
			return nil, call, false
		}
		call.Name = typed.Fold(text[:colon])
		call.Args = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(text[colon:], ":"), "："))
		command, ok = cs.phrases[call.Name]
		return command, call, ok
	}
	if name+" " == cs.prefix {
		name, args, _ = typed.Command("/" + args)
	} else if name, ok = strings.CutPrefix(name, cs.prefix); !ok {
		return nil, call, false
	}
	if cs.named[name] == nil {
		if name = cs.runOn(name); name != "" {
			_, args, _ = strings.Cut(text, name)
		}
	}
	command, ok = cs.named[name]
	return command, Invocation{Name: name, Args: strings.TrimSpace(args)}, ok
}

// runOn finds a Chinese name that has no space after it, as in "/批准A12". More
// Chinese would make it another word, unless the name is also a phrase.
func (cs *commands) runOn(word string) (name string) {
	const longestName = 32
	for i, r := range word[:min(len(word), longestName)] {
		han := unicode.Is(unicode.Han, r)
		if cs.named[word[:i]] != nil && (!han || cs.phrases[word[:i]] != nil) {
			name = word[:i]
		}
		if !han {
			break
		}
	}
	return name
}

func (cs *commands) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	cs.lanes.Start(ctx)
	return func() {
		limit := cs.clock.AfterFunc(drainTimeout/2, cancel)
		cs.lanes.Stop()
		limit.Stop()
		cancel()
	}
}

func (cs *commands) step(ctx context.Context, chat ChatID, _ <-chan struct{}) (more bool, err error) {
	exit, owned := cs.owner.enter(chat)
	if !owned {
		return false, nil
	}
	defer exit()
	e, found, err := store.One(cs.db.Read(ctx), scanEntry,
		selectEntry+`WHERE channel = $1 AND chat = $2 AND finished_at = 0 AND origin = 'command' ORDER BY id LIMIT 1`, cs.name, chat)
	if !found {
		return false, err
	}
	end := ending{Outcome{State: StateInterrupted, Reason: ReasonSideEffects}, say.commandInterrupted.With(cs.describeTask(&e.Turn), e.ID)}
	// A restart may also have taken the command away.
	command, call, known := cs.match(e.Requests[0].Text)
	if known && e.state == StateWaiting {
		call.command, call.turn = command, &e.Turn
		err := guard.Call(func() error { return cs.run(ctx, &call) })
		// To call it a failure would hide what it did outside the store, so it is left as a crash leaves it.
		if err != nil && ctx.Err() != nil || errors.Is(err, store.ErrInterrupted) || errors.Is(err, store.ErrDisk) {
			return false, err
		}
		if end = cs.ending(&call, err); call.done {
			return true, nil
		}
	}
	return true, cs.persist(ctx, func(tx *store.Tx) error { return cs.conclude(tx, &e.Turn, command, end) })
}

func (cs *commands) run(ctx context.Context, call *Invocation) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	turn, request := call.turn, call.turn.Requests[0]
	access, err := cs.access(ctx, turn.Room.Chat, request.Sender.ID)
	if err != nil {
		return err
	}
	call.channel, call.ID, call.Room, call.Thread, call.Route = cs.channel, turn.ID, turn.Room, turn.Thread, turn.Route
	call.Sender, call.Role, call.SentAt, call.Quote = request.Sender, access.Role, request.SentAt, request.Quote
	if !call.command.Repeatable {
		if _, err := cs.db.Exec(ctx, `UPDATE qtag_inbox SET state = 'running' WHERE id = $1`, turn.ID); err != nil {
			return err
		}
	}
	if err := call.command.Run(ctx, call); err != nil || call.done {
		return err
	}
	return call.Reply(ctx, Text{})
}

func (cs *commands) ending(call *Invocation, err error) ending {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return ending{Outcome{State: StateRefused, Reason: refusal.Reason, Detail: refusal.Text.EN}, refusal.Text}
	}
	end := failed(ReasonError, say.commandFailed.With(call.turn.ID))
	if err != nil {
		cs.log.Error("a command failed", "ref", call.turn.ID, "command", call.command.Name, "error", err)
		end.Detail = cs.masker.Mask(err.Error())
	}
	return end
}

func (cs *commands) conclude(tx *store.Tx, turn *Turn, command *Command, end ending) error {
	event := Event{Kind: EventCommand, Room: turn.Room, Member: turn.Requester(), TurnID: turn.ID, Reason: end.Reason}
	if command != nil {
		event.Detail = command.Name
	}
	cs.report(tx, event)
	end.Turn = turn.ID
	if err := cs.close(tx, end.Outcome); err != nil || end.text.IsZero() {
		return err
	}
	return cs.channel.outbox.add(tx, turn.letter(purposeReply, end.text))
}
