package governor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
)

// auditMostShown keeps /audit to a message or two.
const auditMostShown = 50

var auditSay = struct{ help, usage, none, heading channelbase.Text }{
	help:    channelbase.Text{EN: "show who did what here lately", ZH: "查看本会话最近的操作记录"},
	usage:   channelbase.Text{EN: "Use `%s`, or add how many rows you want, from 1 to %d.", ZH: "请输入 `%s`，也可在后面加上条数（1 到 %d）。"},
	none:    channelbase.Text{EN: "Nothing is on record for this room yet.", ZH: "本会话还没有记录。"},
	heading: channelbase.Text{EN: "The latest on record for this room:", ZH: "本会话最近的记录："},
}

func (a *Audit) command(ctx context.Context, call *channelbase.Invocation) error {
	count, err := strconv.Atoi(cmp.Or(typed.Fold(call.Args), "10"))
	if err != nil || count < 1 || count > auditMostShown {
		return &channelbase.Refusal{Reason: "bad_count", Text: auditSay.usage.With(call.Channel().CommandName("audit"), auditMostShown)}
	}
	rows, err := a.Query(ctx, AuditFilter{Channel: call.Room.Channel, Chat: call.Room.ID, Limit: count})
	if err != nil {
		return err
	}
	zone := call.Channel().Settings(call.Room.Chat).Zone()
	heading, lines := auditSay.none, []channelbase.Text{}
	for _, row := range slices.Backward(rows) {
		words := []string{"-", row.At.In(zone).Format("01-02 15:04:05"), markdown.Escape(string(row.Kind))}
		if row.Turn != 0 {
			words = append(words, row.Turn.String())
		}
		if row.Member.ID != "" {
			words = append(words, row.Member.Markdown(), markdown.Code(string(row.Member.ID)))
		}
		if row.Reason != "" {
			words = append(words, "("+markdown.Escape(string(row.Reason))+")")
		}
		// Why something failed is for whoever runs qtag: it may name the server's files.
		if row.Detail != "" && row.Kind != channelbase.EventFinished && row.Kind != channelbase.EventUndelivered {
			words = append(words, markdown.Code(markdown.Excerpt(row.Detail, 80)))
		}
		heading, lines = auditSay.heading, append(lines, channelbase.Verbatim(strings.Join(words, " ")))
	}
	return call.Reply(ctx, channelbase.Paragraphs(heading, channelbase.Lines(lines...)))
}
