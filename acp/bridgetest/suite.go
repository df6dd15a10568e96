// Package bridgetest checks that a [channelbase.Bridge] keeps its contract. Both
// of qtag's bridges pass it, and a bridge over another transport can too:
//
//	func TestConformance(t *testing.T) {
//		bridgetest.Run(t, func(t *testing.T, agent *acptest.Agent) channelbase.Bridge {
//			return startBridge(t, agent.Serve) // running until the test ends
//		})
//	}
package bridgetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/channelbase"
	"qtag/router"
)

// Run tries a new bridge in each case. connect is called inside a
// [testing/synctest] bubble, so the way to the agent must lie in memory. The
// bridge must start the agent again when it crashes.
func Run(t *testing.T, connect func(t *testing.T, agent *acptest.Agent) channelbase.Bridge) {
	for _, c := range []struct {
		name  string
		check func(*trial)
	}{
		{"events come in order", eventsComeInOrder},
		{"text arrives unchanged", textArrivesUnchanged},
		{"each session is its own", eachSessionIsItsOwn},
		{"the mode follows the spec", modeFollowsTheSpec},
		{"denials, questions and images", denialsQuestionsAndImages},
		{"failures and stop reasons", failuresAndStopReasons},
		{"a cancel frees the session", cancelFreesTheSession},
		{"a session survives a crash", sessionSurvivesACrash},
		{"gone and full", goneAndFull},
		{"a waiting room stalls no other", waitingRoomStallsNoOther},
		{"a panic leaves the session free", panicLeavesTheSessionFree},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := &trial{T: t, cwd: t.TempDir()}
				tr.agent = &acptest.Agent{Model: "scripted", MaxSessions: maxSessions, Script: func(turn *acptest.Turn) {
					if script, planned := tr.scripts.Load(turn.Prompt); planned {
						script.(func(*acptest.Turn))(turn)
					} else {
						turn.Say(turn.Mode, ": ", strings.Join(append(turn.History, turn.Prompt), ","))
					}
				}}
				tr.bridge = connect(t, tr.agent)
				synctest.Wait()
				c.check(tr)
				assert.Empty(t, tr.agent.Faults())
			})
		})
	}
}

const maxSessions = 4

// trial is one case. A prompt without a script is answered with the mode and the session's prompts.
type trial struct {
	*testing.T
	bridge  channelbase.Bridge
	agent   *acptest.Agent
	cwd     string
	scripts sync.Map
}

func (t *trial) on(prompt string, script func(*acptest.Turn)) { t.scripts.Store(prompt, script) }

func (t *trial) tryOpen(resume router.SessionID, mode channelbase.ApprovalMode) (router.SessionID, error) {
	return t.bridge.Open(t.Context(), channelbase.SessionSpec{Resume: resume, Cwd: t.cwd, Mode: mode})
}

func (t *trial) open(resume router.SessionID) router.SessionID {
	t.Helper()
	id, err := t.tryOpen(resume, "")
	require.NoError(t, err)
	return id
}

func (t *trial) prompt(ctx context.Context, id router.SessionID, text string, events *Recorder) (channelbase.StopReason, error) {
	result, err := t.bridge.Prompt(ctx, id, channelbase.Prompt{Text: text}, events)
	return result.Stop, err
}

// ask runs a turn that must end well.
func (t *trial) ask(id router.SessionID, text string, events *Recorder) *Recorder {
	t.Helper()
	stop, err := t.prompt(t.Context(), id, text, events)
	require.NoError(t, err)
	require.Equal(t, channelbase.StopEndTurn, stop)
	return events
}

func eventsComeInOrder(t *trial) {
	t.on("work", func(turn *acptest.Turn) {
		turn.Think("hidden")
		turn.Say("Let me ", "look. ")
		turn.Usage(100, 10)
		turn.Use(acptest.Shell("make test"))
		turn.Say("Done.")
		turn.Usage(200, 20)
	})
	events := Allowing()
	allow := events.Decide
	events.Decide = func(ctx context.Context, request channelbase.PermissionRequest) channelbase.Decision {
		assert.Equal(t, "Let me look. ", events.Answer)
		assert.Len(t, events.Usages, 1)
		return allow(ctx, request)
	}
	t.ask(t.open(""), "work", events)
	assert.Equal(t, "Let me look. Done.", events.Answer)
	assert.Equal(t, []channelbase.Usage{{Model: "scripted", Input: 100, Output: 10, Total: 110}, {Model: "scripted", Input: 200, Output: 20, Total: 220}}, events.Usages)
	require.Len(t, events.Requests, 1)
	assert.Equal(t, "make test", events.Requests[0].Call.Command)
	var stages []channelbase.ToolStatus
	for _, call := range events.Tools {
		stages = append(stages, call.Status)
		assert.Equal(t, channelbase.ToolExecute, call.Kind)
	}
	assert.Equal(t, []channelbase.ToolStatus{channelbase.ToolPending, channelbase.ToolRunning, channelbase.ToolCompleted}, stages)
}

func textArrivesUnchanged(t *trial) {
	chunks := []string{"好的", "好的", " \"quoted\" \\ ", "\r\n\ndata: x\n\n", "<&>\u2028\x00", "", strings.Repeat("long ", 100_000), "🙂"}
	t.on("say", func(turn *acptest.Turn) { turn.Say(chunks...) })
	assert.Equal(t, strings.Join(chunks, ""), t.ask(t.open(""), "say", &Recorder{}).Answer)
}

func eachSessionIsItsOwn(t *trial) {
	first, second := t.open(""), t.open("")
	require.NotEqual(t, first, second)
	t.ask(first, "a", &Recorder{})
	assert.Equal(t, "default: b", t.ask(second, "b", &Recorder{}).Answer)
	require.NoError(t, t.bridge.Close(t.Context(), first))
	require.NoError(t, t.bridge.Close(t.Context(), first), "closing twice is harmless")
	require.Equal(t, first, t.open(first))
	resumed := t.ask(first, "c", &Recorder{})
	assert.Equal(t, "default: a,c", resumed.Answer, "it has its history, and is in ask mode again")
	assert.Empty(t, resumed.Usages)
}

func modeFollowsTheSpec(t *trial) {
	id := t.open("")
	for _, mode := range []channelbase.ApprovalMode{channelbase.ModeYolo, channelbase.ModeAsk, channelbase.ModePlan, channelbase.ModeAutoEdit, channelbase.ModeAsk} {
		_, err := t.tryOpen(id, mode)
		require.NoError(t, err)
		assert.Regexp(t, "^"+string(mode)+": ", t.ask(id, "x", &Recorder{}).Answer)
	}
}

func denialsQuestionsAndImages(t *trial) {
	t.on("remove", func(turn *acptest.Turn) { turn.Use(acptest.Shell("rm x")); turn.Say("ran") })
	t.on("choose", func(turn *acptest.Turn) { turn.Say(turn.Ask("Which?", "Red", "Blue")) })
	t.on("look", func(turn *acptest.Turn) { turn.Say(fmt.Sprintf("%s", turn.Images)) })
	id := t.open("")
	denied := t.ask(id, "remove", &Recorder{})
	assert.Empty(t, denied.Answer)
	assert.Equal(t, channelbase.ToolFailed, denied.Tools[len(denied.Tools)-1].Status)

	chosen := t.ask(id, "choose", Allowing("Teal"))
	assert.Equal(t, "Teal", chosen.Answer)
	assert.Equal(t, []channelbase.Question{{Text: "Which?", Options: []channelbase.QuestionOption{{Label: "Red"}, {Label: "Blue"}}}}, chosen.Requests[0].Questions)

	picture, seen := filepath.Join(t.cwd, "a.png"), &Recorder{}
	require.NoError(t, os.WriteFile(picture, []byte("pixels"), 0o600))
	_, err := t.bridge.Prompt(t.Context(), id, channelbase.Prompt{Text: "look", Images: []channelbase.Image{{Path: picture + ".missing"}, {Path: picture, MediaType: "image/png"}}}, seen)
	require.NoError(t, err)
	assert.Equal(t, "[{image/png pixels}]", seen.Answer)
}

func failuresAndStopReasons(t *trial) {
	t.on("fail", func(turn *acptest.Turn) { turn.Fail("401 wrong key") })
	t.on("limit", func(turn *acptest.Turn) { turn.Stop("max_tokens") })
	id := t.open("")
	_, err := t.prompt(t.Context(), id, "fail", &Recorder{})
	assert.ErrorContains(t, err, "401 wrong key")
	assert.NotErrorIs(t, err, channelbase.ErrAgentDied)
	stop, err := t.prompt(t.Context(), t.open(id), "limit", &Recorder{})
	require.NoError(t, err)
	assert.Equal(t, channelbase.StopMaxTokens, stop)
}

func untilTheTurnEnds(ctx context.Context, _ channelbase.PermissionRequest) channelbase.Decision {
	<-ctx.Done()
	return channelbase.Decision{Verdict: channelbase.Allow}
}

func cancelFreesTheSession(t *trial) {
	t.on("working", func(turn *acptest.Turn) { turn.Wait(nil) })
	t.on("deaf", func(turn *acptest.Turn) { turn.Hang() })
	t.on("asking", func(turn *acptest.Turn) {
		turn.Use(acptest.Tool{Name: "deploy", Run: func() { t.Error("a tool ran after the cancel") }})
	})
	for _, prompt := range []string{"working", "deaf", "asking"} {
		id := t.open("")
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		stop, err := t.prompt(ctx, id, prompt, &Recorder{Decide: untilTheTurnEnds})
		cancel()
		require.NoError(t, err, prompt)
		assert.Equal(t, channelbase.StopCancelled, stop, prompt)
		assert.Equal(t, "default: "+prompt+",next", t.ask(t.open(id), "next", &Recorder{}).Answer)
	}
}

func sessionSurvivesACrash(t *trial) {
	t.on("crash", func(turn *acptest.Turn) { turn.Crash() })
	t.on("asking", func(turn *acptest.Turn) { turn.Use(acptest.Shell("ls")) })
	id, bystander := t.open(""), t.open("")
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, err := t.prompt(t.Context(), bystander, "asking", &Recorder{Decide: untilTheTurnEnds})
		assert.ErrorIs(t, err, channelbase.ErrAgentDied)
	})
	synctest.Wait()
	_, err := t.prompt(t.Context(), id, "crash", &Recorder{})
	assert.ErrorIs(t, err, channelbase.ErrAgentDied)
	waiting.Wait()
	assert.Equal(t, "default: crash,next", t.ask(t.open(id), "next", &Recorder{}).Answer)
}

func goneAndFull(t *trial) {
	_, err := t.tryOpen("8a1f6c0e-0000-4000-8000-000000000000", "")
	assert.ErrorIs(t, err, channelbase.ErrSessionGone)
	var last router.SessionID
	for range maxSessions {
		last = t.open("")
	}
	_, err = t.tryOpen("", "")
	assert.ErrorIs(t, err, channelbase.ErrSessionLimit)
	require.NoError(t, t.bridge.Close(t.Context(), last))
	t.open("")
}

func waitingRoomStallsNoOther(t *trial) {
	t.on("asking", func(turn *acptest.Turn) { turn.Use(acptest.Shell("ls")); turn.Say("ran") })
	id, vote := t.open(""), make(chan struct{})
	events := &Recorder{Decide: func(context.Context, channelbase.PermissionRequest) channelbase.Decision {
		<-vote
		return channelbase.Decision{Verdict: channelbase.Allow}
	}}
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, err := t.prompt(t.Context(), id, "asking", events)
		assert.NoError(t, err)
	})
	time.Sleep(time.Hour)
	assert.Equal(t, "default: other", t.ask(t.open(""), "other", &Recorder{}).Answer)
	close(vote)
	waiting.Wait()
	assert.Equal(t, "ran", events.Answer)
}

func panicLeavesTheSessionFree(t *trial) {
	t.on("talk", func(turn *acptest.Turn) { turn.Say("a"); turn.Wait(nil) })
	id := t.open("")
	assert.Panics(t, func() { _, _ = t.prompt(t.Context(), id, "talk", &Recorder{OnText: func() { panic("a hook broke") }}) })
	assert.Equal(t, "default: talk,next", t.ask(t.open(id), "next", &Recorder{}).Answer)
}
