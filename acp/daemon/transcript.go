package daemon

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
)

// stage is how much of a tool call a turn has been fed.
type stage int

const (
	announced stage = iota + 1
	finished
	denied // in an earlier run; its failure is no news of a tool that ran
)

// tally is what a turn has been fed, in terms that the stream and the transcript share.
type tally struct {
	calls  map[string]stage
	usages int
}

func (t *tally) note(call string, reached stage) {
	if t.calls == nil {
		t.calls = map[string]stage{}
	}
	t.calls[call] = reached
}

// callOf returns the id of the call that an update tells of, unless the model is still writing it.
func callOf(update gjson.Result) (id string, ok bool) {
	call := update.Get("toolCallId")
	return call.Str, call.Exists() && !relay.Tentative(update)
}

func isUsage(update gjson.Result) bool { return update.Get("_meta.usage").IsObject() }

func (f *follower) feed(update gjson.Result) {
	call, isCall := callOf(update)
	switch status := update.Get("status").Str; {
	case isCall && f.fed.calls[call] == denied:
		f.fed.note(call, finished)
		return
	case isCall && (status == "completed" || status == "failed"):
		f.fed.note(call, finished)
	case isCall:
		f.fed.note(call, announced)
	case isUsage(update):
		f.fed.usages++
	}
	f.owed = f.turn.Update(update) || f.owed
}

// fill feeds the turn what the transcript has and it lacks, up to a call or to
// the end. The text since the last call is replaced whole, as chunks leave no
// trace there. A slash command is not recorded, so its text is the fallback.
func (f *follower) fill(ctx context.Context, until, fallback string) error {
	updates, err := f.bridge.recorded(ctx, f.session, f.Prompt)
	if err != nil {
		return fmt.Errorf("reading the transcript: %w", err)
	}
	start := 0
	for i, update := range updates {
		call, isCall := callOf(update)
		if isCall && call == until {
			updates = updates[:i]
			break
		}
		if isCall && f.fed.calls[call] != 0 {
			start = i + 1
		}
	}
	if len(updates) == 0 && fallback == "" {
		return nil
	}
	f.turn.Restart()
	if len(updates) == 0 {
		f.turn.Text([]byte(fallback))
	}
	usages := 0
	for i, update := range updates {
		call, isCall := callOf(update)
		lacking := i >= start
		if isCall {
			lacking = f.fed.calls[call] < finished
		} else if isUsage(update) {
			usages++
			lacking = usages > f.fed.usages
		}
		if lacking {
			f.feed(update)
		}
	}
	return nil
}

// recorded returns a prompt's updates, paging back from the transcript's end.
func (b *Bridge) recorded(ctx context.Context, s *session, prompt string) ([]gjson.Result, error) {
	var newestFirst []gjson.Result
	for query := "direction=backward"; ; {
		page, err := b.api.get(ctx, s.path+"/transcript?limit=100&"+query)
		if err != nil {
			return nil, err
		}
		for _, update := range slices.Backward(page.Get("events.#.data").Array()) {
			switch of := update.Get("_meta.promptId").Str; {
			case update.Get("sessionUpdate").Str != "user_message_chunk" || of == "":
				newestFirst = append(newestFirst, update)
			case of == prompt:
				slices.Reverse(newestFirst)
				return newestFirst, nil
			default: // all that was another prompt's
				newestFirst = nil
			}
		}
		cursor := page.Get("nextCursor").Str
		if !page.Get("hasMore").Bool() || cursor == "" {
			return nil, nil
		}
		query = "cursor=" + url.QueryEscape(cursor)
	}
}

// latest returns the updates that the session's last records would replay as.
// A short page nearly always reaches back to the prompt or the last tool call,
// where a long one would repeat earlier answers.
func (b *Bridge) latest(ctx context.Context, s *session) ([]gjson.Result, error) {
	ctx, cancel := b.withGrace(ctx)
	defer cancel()
	page, err := b.api.get(ctx, s.path+"/transcript?limit=4&direction=backward")
	whole := strings.Contains(page.Raw, `"sessionUpdate":"user_message_chunk"`) || strings.Contains(page.Raw, `"sessionUpdate":"tool_call`)
	if err == nil && !whole {
		page, err = b.api.get(ctx, s.path+"/transcript?limit=16&direction=backward")
	}
	return page.Get("events.#.data").Array(), err
}
