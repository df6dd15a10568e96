package dingtalk_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

// setup is how a test's channel differs from the defaults.
type setup struct {
	fake    dingtalktest.Config
	cards   bool
	adapter func(*dingtalk.Config)
	channel func(*channelbase.Config)
}

// office is the real channel, between the adapter and a scripted agent.
type office struct {
	*world
	h *channeltest.Harness
}

func (s setup) open(tb testing.TB, script channeltest.Script) (*dingtalktest.Platform, *channeltest.Harness) {
	tb.Helper()
	platform, err := dingtalktest.Start(s.fake)
	require.NoError(tb, err)
	tb.Cleanup(platform.Close)
	h := channeltest.Start(tb, func(h *channeltest.Harness, config *channelbase.Config) {
		h.Agent.Play(script)
		app := configFor(platform)
		if app.Logger = config.Logger; s.adapter != nil {
			s.adapter(&app)
		}
		config.Adapter, err = dingtalk.New(app)
		require.NoError(tb, err)
		rules := channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen}
		if rules.Defaults.AllowedUsers = []channelbase.UserID{"alice", "malice"}; s.cards {
			rules.Defaults.Progress = channelbase.ProgressCard
		}
		if config.Policy = rules; s.channel != nil {
			s.channel(config)
		}
	})
	require.NoError(tb, platform.WaitConnected(tb.Context(), 1))
	return platform, h
}

func (s setup) run(t *testing.T, script channeltest.Script, test func(*testing.T, office)) {
	t.Helper()
	s.fake.InMemory = true
	synctest.Test(t, func(t *testing.T) {
		platform, h := s.open(t, script)
		test(t, office{&world{Platform: platform, t: t}, h})
	})
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// shown is the text of a chat's posts and then of its cards.
func (o office) shown(chat string) (texts []string) {
	for _, shown := range (farSide{o.Platform}).Shown(channelbase.ChatID(chat)) {
		texts = append(texts, strings.TrimSpace(shown.Text))
	}
	return texts
}

func answers(text string) channeltest.Script {
	return func(_ context.Context, turn *channeltest.Turn) error {
		turn.Text(text)
		return nil
	}
}

const streamed = "The deploy is green."

// streams has something new to show every second, and a new tool with it.
func streams(length time.Duration) channeltest.Script {
	return func(ctx context.Context, turn *channeltest.Turn) error {
		for i := range int(length / time.Second) {
			turn.Text(fmt.Sprintf("Step %d. ", i))
			turn.Tool(channelbase.ToolCall{ID: fmt.Sprint(i), Title: fmt.Sprint("Read file ", i), Kind: channelbase.ToolRead, Status: channelbase.ToolPending})
			turn.Work(ctx, time.Second)
		}
		turn.Text(streamed)
		return nil
	}
}

var attached = regexp.MustCompile(`Attached, as untrusted data: (.+)`)

func TestAFileQuotedInAGroupReachesTheAgent(t *testing.T) {
	setup{}.run(t, answers("Read it."), func(t *testing.T, o office) {
		o.say(message{Group: ops, Text: "summarise", QuotedFile: &dingtalktest.File{Name: "../../季度.csv", Content: []byte("a,b")}})
		wait(time.Second)
		require.Len(t, o.h.Agent.Turns(), 1)
		path := attached.FindStringSubmatch(o.h.Agent.Turns()[0].Prompt.Text)
		require.NotNil(t, path)
		content, err := os.ReadFile(path[1])
		require.NoError(t, err)
		assert.Equal(t, "a,b", string(content))
		assert.Empty(t, o.refusals(), "no token went to the storage host")

		o.say(message{Group: ops, Text: "look", File: &dingtalktest.File{Image: true, Content: []byte("\x89PNG\r\n\x1a\n")}})
		wait(time.Second)
		assert.Len(t, o.h.Agent.Turns()[1].Prompt.Images, 1)
	})
}

func TestAQuotedFileWithNoCodeIsExplained(t *testing.T) {
	setup{}.run(t, answers("I have no file."), func(t *testing.T, o office) {
		o.say(message{Group: ops, Fields: map[string]any{"text": map[string]any{
			"content": " summarise", "isReplyMsg": true,
			"repliedMsg": map[string]any{"msgType": "unknownMsgType", "content": map[string]any{"fileName": "plan.pdf"}},
		}}})
		wait(time.Second)
		require.Len(t, o.posts(), 2)
		assert.Contains(t, o.posts()[0].Text, "plan.pdf")
		assert.Contains(t, o.h.Agent.Turns()[0].Prompt.Text, "could not be fetched")
	})
}

func TestFlatteningTablesIsASetting(t *testing.T) {
	const table, fenced = "| Name | State |\n|---|---|\n| api | up |", "\n\n```\n| a | b |\n|---|---|\n| 1 | 2 |\n```"
	for want, s := range map[string]setup{strings.ReplaceAll(table, "\n", "  \n"): {}, "- Name: api; State: up": {adapter: flatTables}} {
		s.run(t, answers(table+fenced), func(t *testing.T, o office) {
			o.say(message{Group: ops, Text: "status?"})
			wait(time.Second)
			assert.Equal(t, []string{want + fenced}, o.shown(ops))
		})
	}
}

func TestAnOverLongAnswerArrivesAsAFile(t *testing.T) {
	long := strings.Repeat("Line of a long report.\n\n", 15000) + "The end."
	setup{}.run(t, answers(long), func(t *testing.T, o office) {
		o.say(message{Group: ops, Text: "report"})
		wait(5 * time.Minute)
		assert.Zero(t, strings.Compare(long, unzip(t, o.lastPost().File, "answer.md")))
	})
}

func TestARedeliveryDuringALongTurnRunsOnce(t *testing.T) {
	setup{fake: dingtalktest.Config{RedeliverAfter: time.Minute}}.run(t, streams(65*time.Second), func(t *testing.T, o office) {
		said := o.say(message{Group: ops, Text: "status?"})
		assert.True(t, o.acked(said), "at once, not after the turn")
		wait(time.Minute)
		assert.True(t, o.acked(o.say(said.Message)))
		wait(5 * time.Minute)
		assert.Len(t, o.h.Agent.Turns(), 1)
		assert.Equal(t, []string{streamed}, o.shown(ops))
	})
}

func TestDirectChatsWhoseIDsEndAlikeShareNoSession(t *testing.T) {
	setup{}.run(t, channeltest.Echo, func(t *testing.T, o office) {
		first, second := o.say(message{Sender: "alice", Text: "my salary"}), o.say(message{Sender: "malice", Text: "my leave"})
		wait(time.Second)
		turns := o.h.Agent.Turns()
		require.Len(t, turns, 2)
		assert.NotEqual(t, turns[0].Session, turns[1].Session)
		assert.NotEqual(t, turns[0].Spec.Cwd, turns[1].Spec.Cwd)
		assert.Regexp(t, "my salary$", strings.Join(o.shown(first.Chat), ""))
		assert.Regexp(t, "my leave$", strings.Join(o.shown(second.Chat), ""))
		assert.Len(t, o.posts(), 2)
	})
}

func TestAProactiveTurnOutlivesTheWebhook(t *testing.T) {
	setup{}.run(t, answers("Good morning."), func(t *testing.T, o office) {
		chats := []string{o.say(message{Group: ops, Text: "hi"}).Chat, o.say(message{Text: "hi"}).Chat}
		wait(3 * time.Hour)
		for _, chat := range chats {
			_, err := o.h.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: channelbase.Chat{ID: channelbase.ChatID(chat)}, Prompt: "greet"})
			require.NoError(t, err)
			wait(time.Second)
			assert.Equal(t, []string{"Good morning.", "Good morning."}, o.shown(chat))
			assert.True(t, o.lastPost().Cold)
		}
	})
}

// BenchmarkAttachment takes a 100 MiB file from a member's message to the agent.
// All that the process allocates meanwhile, the fake included, bounds what it holds.
func BenchmarkAttachment(b *testing.B) {
	file := &dingtalktest.File{Name: "dump.bin", Content: make([]byte, channelbase.MaxAttachmentBytes)}
	quiet := func(c *channelbase.Config) { c.Logger = slog.New(slog.DiscardHandler) }
	saved := make(chan string, 1)
	platform, _ := setup{channel: quiet}.open(b, func(_ context.Context, turn *channeltest.Turn) error {
		saved <- turn.Prompt.Text
		turn.Text("Got it.")
		return nil
	})
	b.SetBytes(int64(len(file.Content)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		_, err := platform.Say(message{File: file})
		require.NoError(b, err)
		path := attached.FindStringSubmatch(<-saved)
		require.NotNil(b, path)
		info, err := os.Stat(path[1])
		require.NoError(b, err)
		require.EqualValues(b, len(file.Content), info.Size())
		require.NoError(b, os.Remove(path[1]))
	}
	runtime.ReadMemStats(&after)
	added := float64(after.TotalAlloc-before.TotalAlloc) / float64(b.N) / (1 << 20)
	b.ReportMetric(added, "MiB/op")
	assert.Less(b, added, 10.0)
}
