package channelbase

import (
	"context"
	"strings"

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

// confirmed reports whether the arguments of a command are the word that
// confirms it, in either language.
func confirmed(args string) bool {
	word := strings.TrimRight(typed.Fold(args), ".。!")
	return word == "confirm" || word == "确认" || word == "确定"
}

func clearSession(ctx context.Context, call *Invocation) error {
	c := call.channel
	if c.Scope().Shared(call.Room.IsGroup()) {
		if err := call.RequireOperator(); err != nil {
			return err
		}
		if !confirmed(call.Args) {
			return &Refusal{Reason: reasonUnconfirmed, Text: say.confirmClear.With(c.CommandName("clear"))}
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) { return say.cleared, c.runner.sessions.clear(tx, call.Route) })
}

// requireSayOver refuses a member who is neither a turn's only sender nor an operator.
func (call *Invocation) requireSayOver(turn *Turn) error {
	if turn.belongsTo(call.Sender.ID) || call.Role >= RoleOperator {
		return nil
	}
	return &Refusal{Reason: ReasonNotOperator, Text: say.notYours.With(describeOwner(turn))}
}

// findTurnID finds the reference in a command's arguments. People paste it with
// words and punctuation, and to miss it would be to act on another turn.
func findTurnID(args string) (id TurnID, named bool) {
	words := strings.FieldsFunc(typed.Fold(args), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	for _, lead := range []string{"t", ""} {
		for _, word := range words {
			if digits, ok := strings.CutPrefix(word, lead); ok && digits != "" && strings.Trim(digits, "0123456789") == "" {
				id, _ = ParseTurnID(digits) // out of range, it names no turn
				return id, true
			}
		}
	}
	return 0, false
}
