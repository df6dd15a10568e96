package channelbase_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

// rich adds cards and files to the platform in memory.
type rich struct {
	*channeltest.Platform
	mu     sync.Mutex
	keys   []string
	frames []channelbase.Card
	reject func(channelbase.Card) bool
	// lose is called when a card has been posted, and its error is the reply.
	lose  func() error
	files map[string]string
}

func (r *rich) attach(config *channelbase.Config) {
	r.Platform = config.Adapter.(*channeltest.Platform)
	r.Limits.MaxFileBytes, r.Limits.Progress, config.Adapter = 1<<20, channelbase.ProgressCard, r
}

func (r *rich) PostCard(ctx context.Context, message channelbase.Outgoing, card channelbase.Card) (string, error) {
	r.mu.Lock()
	again, lose := slices.Contains(r.keys, message.Key), r.lose
	if !again {
		r.keys = append(r.keys, message.Key)
	}
	r.mu.Unlock()
	switch {
	case again:
		return "handle", nil
	case lose != nil:
		return "", errors.Join(r.UpdateCard(ctx, message, "handle", card), lose())
	}
	return "handle", r.UpdateCard(ctx, message, "handle", card)
}

func (r *rich) UpdateCard(_ context.Context, _ channelbase.Outgoing, handle string, card channelbase.Card) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if handle != "handle" || r.reject != nil && r.reject(card) {
		return &channelbase.SendError{Err: errors.New("rejected"), Permanent: true}
	}
	r.frames = append(r.frames, card)
	return nil
}

func (r *rich) shown() []channelbase.Card {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.frames)
}

func (r *rich) last() channelbase.Card { frames := r.shown(); return frames[len(frames)-1] }

func (r *rich) click(t *testing.T, user channelbase.UserID, button int) {
	t.Helper()
	synctest.Wait()
	require.NoError(t, r.Inbox().HandleClick(t.Context(), channelbase.Click{Card: r.keys[len(r.keys)-1], Button: button, User: user}))
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func (r *rich) Download(_ context.Context, _ channelbase.Chat, attachment channelbase.Attachment) (io.ReadCloser, error) {
	switch attachment.Handle {
	case "endless":
		return io.NopCloser(zeros{}), nil
	case "stale":
		return nil, errors.New("stale code")
	}
	return io.NopCloser(strings.NewReader(attachment.Handle)), nil
}

func (r *rich) SendFile(_ context.Context, _ channelbase.Outgoing, file channelbase.File) (channelbase.MessageID, error) {
	content, err := io.ReadAll(file.Content)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = map[string]string{file.Name: string(content)}
	return "", err
}

func TestACardStreamsThinnedFramesAndEndsWithTheAnswer(t *testing.T) {
	var r rich
	scenario(t, all(r.attach, func(c *channelbase.Config) { c.Secrets = []string{"hunter2-hunter2"} }), func(t *testing.T, h *harness) {
		assert.Equal(t, "quick", h.Ask(ops, "alice", "say quick"))
		assert.Empty(t, r.shown())
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			for range 60 {
				turn.Text("hunter2-")
				turn.Work(ctx, time.Second)
				turn.Text("hunter2 ")
			}
			return nil
		})
		h.Say(ops, "alice", "go")
		time.Sleep(2 * time.Minute)
		frames := r.shown()
		assert.Len(t, frames, 10)
		for _, frame := range frames[:9] {
			assert.Equal(t, []channelbase.CardButton{{Label: "Stop", Danger: true}}, frame.Buttons)
			assert.NotContains(t, frame.Text, "hunter")
		}
		want := channelbase.Card{Kind: "answer", State: "done", Text: strings.TrimSpace(strings.Repeat("[redacted] ", 60)), Language: "en"}
		assert.Equal(t, want, frames[9])
		assert.Len(t, posted(h, ops), 1)
	})
}

func TestARejectedCardNeverCostsTheAnswer(t *testing.T) {
	for name, reject := range map[string]func(channelbase.Card) bool{
		"every frame": func(channelbase.Card) bool { return true },
		"the last":    func(card channelbase.Card) bool { return card.Text == "done" },
	} {
		t.Run(name, func(t *testing.T) {
			r := rich{reject: reject}
			scenario(t, r.attach, func(t *testing.T, h *harness) {
				assert.Equal(t, "done", h.Ask(ops, "alice", "work 5s say done"))
				if frames := r.shown(); len(frames) > 0 {
					assert.Equal(t, "The answer is in the next message.", r.last().Status)
				}
			})
		})
	}
}

func TestACardWhoseReplyWasLostIsClosedAllTheSame(t *testing.T) {
	asking := channelbase.Hooks{Permit: func(ctx context.Context, turn *channelbase.RunningTurn, _ channelbase.PermissionRequest) (channelbase.Decision, error) {
		poll := turn.Poll(channelbase.Verbatim("May I?"), channelbase.Button{Label: channelbase.Verbatim("Who"), Command: "who"})
		defer poll.Close(channelbase.Verbatim("Yes."))
		return channelbase.Decision{Verdict: channelbase.Allow}, poll.Post(ctx)
	}}
	for name, c := range map[string]struct {
		task   string
		crash  bool
		posted []string
	}{
		"an answer":         {"work 5s say done", false, []string{"done"}},
		"an answer's crash": {"work 5s say done", true, []string{"done"}},
		"a question":        {"run ls say done", false, []string{"May I?", "done"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rich{lose: func() error {
				if c.crash {
					time.Sleep(time.Second)
				}
				return &channelbase.SendError{Err: errors.New("no reply"), OutcomeUnknown: true}
			}}
			scenario(t, all(r.attach, withHooks(asking)), func(t *testing.T, h *harness) {
				h.Say(ops, "alice", c.task)
				if time.Sleep(time.Second); c.crash {
					crash(h)
				}
				time.Sleep(time.Minute)
				assert.Equal(t, c.posted, posted(h, ops))
				assert.NotEqual(t, channelbase.CardLive, r.last().State)
				assert.Len(t, r.keys, 1)
			})
		})
	}
}

func TestACardIsClosedThoughCardsHaveBeenTurnedOff(t *testing.T) {
	for _, restart := range []bool{false, true} {
		var r rich
		progress := channelbase.ProgressCard
		scenario(t, func(c *channelbase.Config) { all(r.attach, withSettings(settings{Progress: progress}))(c) }, func(t *testing.T, h *harness) {
			h.Say(ops, "alice", "work 5s say done")
			time.Sleep(time.Second)
			if progress = channelbase.ProgressOff; restart {
				crash(h)
			} else {
				withSettings(settings{Progress: progress})(&h.Config)
				commit, err := h.Channel.Reconfigure(h.Config)
				require.NoError(t, err)
				commit()
			}
			time.Sleep(time.Minute)
			assert.Equal(t, channelbase.Card{Kind: "answer", State: "done", Text: "done", Language: "en"}, r.last())
		})
	}
}

func TestTheStopButtonIsCheckedLikeCancelAndWorksAfterACrash(t *testing.T) {
	var r rich
	scenario(t, all(r.attach, adaInCharge), func(t *testing.T, h *harness) {
		message := h.Say(ops, "alice", "work 1m say done")
		time.Sleep(time.Second)
		crash(h)
		time.Sleep(time.Second)
		r.click(t, "alice", 7)
		r.click(t, "bob", 0)
		assert.Contains(t, h.Next(ops), "only an operator")
		r.click(t, "alice", 0)
		assert.Equal(t, "cancelled cancelled", fate(h, message))
		assert.Equal(t, channelbase.Card{Kind: "answer", State: "failed", Status: "Stopped.", Language: "en"}, r.last())
		assert.Len(t, r.keys, 1)
	})
}

func TestAPollsCardShowsItsOutcomeAndARestartVoidsIt(t *testing.T) {
	var r rich
	var votes chan string
	voting := func(config *channelbase.Config) {
		votes = make(chan string, 1)
		withHooks(channelbase.Hooks{
			Commands: []channelbase.Command{{Name: "yes", Run: func(_ context.Context, call *channelbase.Invocation) error {
				votes <- call.Sender.Name + call.Args
				return nil
			}}},
			Permit: func(ctx context.Context, turn *channelbase.RunningTurn, _ channelbase.PermissionRequest) (channelbase.Decision, error) {
				poll := turn.Poll(channelbase.Verbatim("May I?"), channelbase.Button{Label: channelbase.Verbatim("Yes"), Command: "yes !"}, channelbase.Button{Command: "missing"})
				err := poll.Post(ctx)
				select {
				case vote := <-votes:
					poll.Close(channelbase.Verbatim(vote))
				case <-ctx.Done():
				}
				return channelbase.Decision{Verdict: channelbase.Allow}, err
			},
		})(config)
	}
	scenario(t, all(r.attach, voting), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "run ls say ok")
		crash(h)
		assert.True(t, slices.ContainsFunc(r.shown(), func(c channelbase.Card) bool { return c.Status == "Withdrawn after a restart." }))
		r.click(t, "alice", 0)
		assert.Equal(t, "ok", h.Next(ops))
		assert.Equal(t, channelbase.Card{Kind: "question", State: "done", Text: "May I?", Status: "Alice!", Language: "en"}, r.last())
		assert.Len(t, r.shown()[0].Buttons, 1)
	})
}

func TestAttachmentsAreSavedByRoomUnderSafeNames(t *testing.T) {
	var r rich
	scenario(t, all(r.attach, withSettings(settings{Progress: channelbase.ProgressOff})), func(t *testing.T, h *harness) {
		const gif = "GIF89axxxx"
		message := h.Message(ops, "alice", "say seen")
		message.Attachments = []channelbase.Attachment{
			{Name: "../../qtag.db", Handle: "text"}, {Image: true, Handle: gif}, {Name: "报告\n[qtag] $(x).pdf", Handle: "stale"}, {Name: "quoted.zip"},
		}
		h.Deliver(message)
		told := h.Next(ops)
		assert.Contains(t, told, "could not download 报告")
		assert.Contains(t, told, "cannot open quoted.zip")
		assert.Equal(t, "seen", h.Next(ops))

		prompt := h.Agent.Turns()[0].Prompt
		saved, err := filepath.Glob(filepath.Join(h.Config.StateDir, "rooms", "test", channelbase.Room{Chat: ops}.Slug(), "files", "*-qtag.db"))
		require.NoError(t, err)
		require.Len(t, saved, 1)
		assert.Contains(t, prompt.Text, saved[0])
		assert.Contains(t, prompt.Text, "The attachment 报告__qtag____x_.pdf could not be fetched")
		require.Len(t, prompt.Images, 1)
		assert.Equal(t, "image/gif", prompt.Images[0].MediaType)

		require.NoError(t, os.Chtimes(saved[0], time.Now(), time.Now()))
		time.Sleep(6 * 24 * time.Hour)
		assert.FileExists(t, saved[0])
		time.Sleep(26 * time.Hour)
		assert.NoFileExists(t, saved[0])
	})
}

func TestAnOversizedAttachmentIsRefusedAndLeavesNothing(t *testing.T) {
	var r rich
	scenario(t, all(r.attach, withSettings(settings{Progress: channelbase.ProgressOff})), func(t *testing.T, h *harness) {
		message := h.Message(ops, "alice", "")
		message.Attachments = []channelbase.Attachment{{Name: "dump.bin", Handle: "endless"}}
		h.Deliver(message)
		assert.Equal(t, "I did not take dump.bin: it is over the limit of 100 MiB.", h.Next(ops))
		assert.Empty(t, prompts(h))
		left, err := filepath.Glob(filepath.Join(h.Config.StateDir, "rooms", "*", "*", "files", "*"))
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestSendFileTakesOnlyTheWorkspacesFiles(t *testing.T) {
	var r rich
	scenario(t, all(r.attach, withHooks(allowAll)), func(t *testing.T, h *harness) {
		h.Say(dev, "alice", "work 5s say ok")
		synctest.Wait()
		workspace := h.Channel.Workspace(dev)
		require.NoError(t, os.WriteFile(filepath.Join(workspace, "report.txt"), []byte("all green"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(workspace, "big"), make([]byte, 1<<20+1), 0o600))
		require.NoError(t, os.Symlink(filepath.Join(h.Config.StateDir, "qtag.db"), filepath.Join(workspace, "link")))
		for path, want := range map[string]string{"link": "leads out", "../../../../qtag.db": "leads out", ".": "not a file", "big": "at most 1 MiB", "nope": "no such file"} {
			_, err := h.Channel.CallTool(t.Context(), "test:cidDev", "send_file", []byte(`{"path":"`+path+`"}`))
			assert.ErrorContains(t, err, want)
		}
		_, err := h.Channel.CallTool(t.Context(), "test:cidDev", "send_file", []byte(`{"path":"report.txt"}`))
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, map[string]string{"report.txt": "all green"}, r.files)
	})
}

func TestAnAnswerOfTooManyPartsAlsoGoesAsAFile(t *testing.T) {
	var r rich
	scenario(t, r.attach, func(t *testing.T, h *harness) {
		text := strings.Repeat("a line of the report\n", 20_000)
		require.NoError(t, h.Channel.PushProactive(t.Context(), ops, text))
		require.Len(t, posted(h, ops), 20)
		assert.Contains(t, posted(h, ops)[19], "answer.md")
		assert.Equal(t, map[string]string{"answer.md": text}, r.files)
	})
}
