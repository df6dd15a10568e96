package memory

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
	"qtag/store"
)

const pageSize, searchSize = 20, 10

// The commands are all repeatable, since doing any of them twice changes nothing more.
func (f *feature) commands() []channelbase.Command {
	return []channelbase.Command{
		{
			Name: "remember", Aliases: []string{"记住"}, Phrases: []string{"记住", "请记住", "帮我记住", "以后记住", "记一下", "帮我记一下", "remember"},
			Usage: "<fact>", Help: say.helpRemember, Repeatable: true, Run: f.rememberCommand,
		},
		{
			Name: "memory", Aliases: []string{"memories", "记忆", "查看记忆"},
			Usage: "[words | page n | compact | clear]", Help: say.helpMemory, Repeatable: true, Run: f.memoryCommand,
		},
		{Name: "forget", Aliases: []string{"忘记", "忘掉"}, Usage: "<n>", Help: say.helpForget, Repeatable: true, Run: f.forgetCommand},
	}
}

func refusing(commands []channelbase.Command, refusal error) []channelbase.Command {
	for i := range commands {
		commands[i].Run = func(context.Context, *channelbase.Invocation) error { return refusal }
	}
	return commands
}

func rightsOf(call *channelbase.Invocation) rights {
	return rights{call.Sender.ID, call.Role >= channelbase.RoleOperator}
}

// obey carries out a command that may change the memory. Its reply is worded
// inside the write that records the change.
func (f *feature) obey(ctx context.Context, call *channelbase.Invocation, apply operation, reply func(*store.Tx, change) (channelbase.Text, error)) error {
	w := f.writer(call.Event(EventChanged))
	w.commit = func(ctx context.Context, done change, record func(*store.Tx) error) error {
		return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
			if err := record(tx); err != nil {
				return channelbase.Text{}, err
			}
			return reply(tx, done)
		})
	}
	_, err := w.write(ctx, apply)
	return err
}

func (f *feature) rememberCommand(ctx context.Context, call *channelbase.Invocation) error {
	fact := call.Args
	if fact == "" && call.Quote != nil {
		fact = call.Quote.Text
	}
	add := f.writer(call.Event(EventChanged)).add([]Entry{{Text: fact, By: call.Sender}})
	return f.obey(ctx, call, add, func(tx *store.Tx, done change) (channelbase.Text, error) {
		if done.changed {
			return mention(tx, call.Room, say.remembered, done.added)
		}
		return mention(tx, call.Room, say.alreadyKnown, done.present)
	})
}

// mention fills in a text with each entry's number and words.
func mention(tx *store.Tx, room channelbase.Room, text channelbase.Text, entries []placed) (channelbase.Text, error) {
	var lines []channelbase.Text
	for _, entry := range entries[:min(len(entries), pageSize)] {
		n, err := number(tx, room, entry)
		if err != nil {
			return channelbase.Text{}, err
		}
		lines = append(lines, text.With(n, quoted(entry.text, 200)))
	}
	return channelbase.Paragraphs(lines...), nil
}

func quoted(text string, runes int) string { return markdown.Escape(markdown.Excerpt(text, runes)) }

func (f *feature) forgetCommand(ctx context.Context, call *channelbase.Invocation) error {
	numbers, list := parseNumbers(call.Args), f.channel.CommandName("memory")
	if len(numbers) == 0 || len(numbers) > pageSize {
		return refuse(ReasonNoSuchEntry, say.forgetUsage.With(f.channel.CommandName("forget"), list, pageSize))
	}
	var ids []itemID
	for _, n := range numbers {
		id, found, err := numbered(f.db.Read(ctx), call.Room, n)
		if err != nil {
			return err
		}
		if !found {
			return refuse(ReasonNoSuchEntry, say.noSuchEntry.With(n, list))
		}
		ids = append(ids, id)
	}
	forget := remove(rightsOf(call), func(it item) bool { return slices.Contains(ids, it.id) })
	return f.obey(ctx, call, forget, func(tx *store.Tx, done change) (channelbase.Text, error) {
		reply, err := mention(tx, call.Room, say.forgot, done.removed)
		for i, id := range ids {
			if !slices.ContainsFunc(done.removed, func(entry placed) bool { return entry.id == id }) {
				reply = channelbase.Paragraphs(reply, say.alreadyGone.With(numbers[i], list))
			}
		}
		return reply, err
	})
}

func (f *feature) memoryCommand(ctx context.Context, call *channelbase.Invocation) error {
	words := strings.TrimRight(strings.Join(strings.Fields(typed.Fold(call.Args)), ""), ".!。")
	switch words {
	case "", "list", "列表":
		return f.list(ctx, call, 1)
	case "compact", "压缩", "整理":
		return f.compact(ctx, call)
	case "clear", "清空", "清除":
		if err := call.RequireOperator(); err != nil {
			return err
		}
		return call.Reply(ctx, say.confirmClear.With(f.channel.CommandName("memory")))
	case "clearconfirm", "clear确认", "清空确认", "清空confirm", "清除确认", "确认清空", "确认清除":
		return f.clear(ctx, call)
	}
	for _, word := range []string{"page", "第"} {
		if rest, ok := strings.CutPrefix(words, word); ok {
			if page, err := strconv.ParseUint(strings.TrimSuffix(rest, "页"), 10, 24); err == nil {
				return f.list(ctx, call, int(page))
			}
		}
	}
	return f.search(ctx, call)
}

func (f *feature) clear(ctx context.Context, call *channelbase.Invocation) error {
	if err := call.RequireOperator(); err != nil {
		return err
	}
	return f.obey(ctx, call, removeAll, func(_ *store.Tx, done change) (channelbase.Text, error) {
		if !done.changed {
			return say.empty.With(f.channel.CommandName("remember")), nil
		}
		return say.cleared, nil
	})
}

func (f *feature) list(ctx context.Context, call *channelbase.Invocation, page int) error {
	v, err := f.view(ctx, call.Room)
	if err != nil {
		return err
	}
	if len(v.items) == 0 {
		return call.Reply(ctx, say.empty.With(f.channel.CommandName("remember")))
	}
	pages := (len(v.items) + pageSize - 1) / pageSize
	page = min(max(page, 1), pages)
	var positions []int
	for i := len(v.items) - 1 - (page-1)*pageSize; i >= 0 && len(positions) < pageSize; i-- {
		positions = append(positions, i)
	}
	heading := say.listed.With(len(v.items))
	if pages > 1 {
		heading = say.listedPage.With(len(v.items), page, pages, f.channel.CommandName("memory"))
	}
	return f.show(ctx, call, v.document, heading, positions)
}

func (f *feature) search(ctx context.Context, call *channelbase.Invocation) error {
	v, err := f.view(ctx, call.Room)
	if err != nil {
		return err
	}
	hits := v.search(call.Args, searchSize)
	if len(hits) == 0 { // part of a word, or a word too common to index
		words := gist(call.Args)
		hits = v.where(func(it item) bool { return strings.Contains(gist(it.text), words) })
		hits = hits[max(0, len(hits)-searchSize):]
	}
	if len(hits) == 0 {
		return call.Reply(ctx, say.noMatch.With(quoted(call.Args, 60)))
	}
	return f.show(ctx, call, v.document, say.matches.With(quoted(call.Args, 60)), hits)
}

func (f *feature) show(ctx context.Context, call *channelbase.Invocation, doc *document, heading channelbase.Text, positions []int) error {
	var warning channelbase.Text
	if line := badLine(doc.text); line > 0 {
		warning = say.notUTF8.With(line)
	}
	zone := f.channel.Settings(call.Room.Chat).Zone()
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		lines := make([]channelbase.Text, len(positions))
		for row, i := range slices.Backward(positions) { // older entries get lower numbers
			it := doc.items[i]
			n, err := number(tx, call.Room, placed{it, i})
			if err != nil {
				return channelbase.Text{}, err
			}
			entry, credit := it.entry(), say.byHand
			if !entry.At.IsZero() {
				name := channelbase.Verbatim(quoted(cmp.Or(entry.By.Name, string(entry.By.ID)), 40))
				credit = say.credit.With(cmp.Or(name, say.theAgent), entry.At.In(zone).Format("2006-01-02 15:04"))
			}
			lines[row] = say.entry.With(n, quoted(doc.inContext(it), 300), credit)
		}
		return channelbase.Paragraphs(heading, channelbase.Lines(lines...), warning), nil
	})
}
