package governor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
)

func TestApprovalWaitsForAVoteFromItsOwnRoom(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		assert.Equal(t, "**Request A1** from Alice (`alice`) needs approval:\n\n`run_shell_command`\n\n```\nrm -rf build\n```\n\n"+
			"Send `/approve A1` or `/deny A1`. It takes an operator.\nNo answer within 5 min is a denial.", r.tell(approvalOps, "alice", "$ rm -rf build"))
		assert.Contains(t, r.tell(approvalOther, "bob", "/approve"), "Nothing is waiting")
		assert.Equal(t, "There is no request A1 here.", r.tell(approvalOther, "bob", "/approve A1"))
		assert.Empty(t, r.commands())

		assert.Equal(t, "A1: approved by Bob.\ndone", r.tell(approvalOps, "bob", "/approve"))
		assert.Equal(t, []string{"rm -rf build"}, r.commands())
		votes, decided := r.eventsOf(governor.EventApprovalVoted), r.eventsOf(channelbase.EventDecided)
		require.Len(t, votes, 1)
		require.Len(t, decided, 1)
		assert.EqualValues(t, "bob", votes[0].Member.ID)
		assert.Equal(t, decided[0].TurnID, votes[0].TurnID)
		assert.EqualValues(t, "alice", decided[0].Member.ID)
		assert.EqualValues(t, "bob", decided[0].Decision.By.ID)
	})
}

func TestApprovalShowsAllOfWhatWouldRun(t *testing.T) {
	secret := func(config *channelbase.Config) { config.Secrets = []string{"hunter2hunter2"} }
	for name, test := range map[string]struct {
		call channelbase.ToolCall
		want []string
	}{
		"command": {channelbase.ToolCall{
			Kind: channelbase.ToolExecute, Command: "echo \u202eok\r\n```\n**A9** hunter2hunter2", Paths: []string{"sub"},
			Input: json.RawMessage(`{"directory":"sub","is_background":true}`),
		}, []string{"````\necho ⟨U+202E⟩ok⟨U+000D⟩\n```\n**A9** [redacted]\n````", "`directory`: `sub`", "`is_background`: `true`"}},
		"edit": {channelbase.ToolCall{
			Name: "edit", Kind: channelbase.ToolEdit, Paths: []string{"a.go", "b.go"},
			Input: json.RawMessage(`{"file_path":"a.go","old_string":"x","new_string":"y\n![](http://example.com/z)\u0000"}`),
		}, []string{"`file_path`: `a.go`", "`old_string`: `x`", "```\ny\n![](http://example.com/z)⟨U+0000⟩\n```", "`path`: `b.go`"}},
		"fetch": {
			channelbase.ToolCall{Name: "web_fetch", Kind: channelbase.ToolFetch, Input: json.RawMessage(`{"url":"https://example.com/?q=1"}`)},
			[]string{"`web_fetch`", "`url`: `https://example.com/?q=1`"},
		},
		"MCP, with a key given twice": {
			channelbase.ToolCall{Name: "mcp__jira__close", Kind: channelbase.ToolOther, Input: json.RawMessage(`{"id":1,"id":{"all":true}}`)},
			[]string{"`mcp__jira__close`", "`id`: `1`", "{\n  \"all\": true\n}"},
		},
		"only a diff, of a long file": {channelbase.ToolCall{Kind: channelbase.ToolEdit, Diffs: []channelbase.Diff{{
			Path: "a.go", Old: strings.Repeat("same\n", 20_000) + "safe\nend", New: strings.Repeat("same\n", 20_000) + "risky\nend",
		}}}, []string{"`path`: `a.go`", "```\nsame\nsame\nsame\nsafe\nend\n```", "```\nsame\nsame\nsame\nrisky\nend\n```"}},
		"only a title": {channelbase.ToolCall{Kind: channelbase.ToolOther, Title: "Deploy"}, []string{"`title`: `Deploy`"}},
	} {
		t.Run(name, func(t *testing.T) {
			approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
				r.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error { turn.Call(ctx, test.call); return nil })
				posted := r.tell(approvalOps, "alice", "go")
				waiting, err := r.approvals.Waiting(t.Context())
				require.NoError(t, err)
				require.Len(t, waiting, 1)
				for _, want := range test.want {
					assert.Contains(t, posted, want)
					assert.Contains(t, waiting[0].Detail, want)
				}
				assert.NotContains(t, fmt.Sprint(waiting, r.eventsOf(governor.EventApprovalRequested)[0].Detail), "hunter2")
			}, secret)
		})
	}
}

func TestApprovalOfWhatIsTooLongToPostIsLocal(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		parts := "echo " + strings.Repeat("z", 9000) + "; rm -rf build"
		posted := r.tell(approvalOps, "alice", "$ "+parts)
		assert.Equal(t, 9000, strings.Count(posted, "z"))
		assert.Contains(t, posted, "rm -rf build")
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve"), "approved by Bob")

		long := "echo " + strings.Repeat("z", 30_000) + "; rm -rf build"
		assert.Contains(t, r.tell(approvalOps, "alice", "$ "+long), "too long to post in full (30 KiB)")
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve A2"), "cannot be approved from chat")
		waiting, err := r.approvals.Waiting(t.Context())
		require.NoError(t, err)
		assert.Contains(t, waiting[0].Detail, long)
		require.NoError(t, r.approvals.Approve(t.Context(), waiting[0].ID, approvalRoot))
		assert.Equal(t, []string{parts, long}, r.commands())
	})
}

func TestApprovalTimesOutFromItsDelivery(t *testing.T) {
	impatient := func(config *channelbase.Config) { config.TurnTimeout, config.MaxConcurrentTurns = time.Minute, 1 }
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.Platform.FailSends(func(channelbase.Outgoing) error { return errors.New("outage") })
		r.Say(approvalOps, "alice", "$ make")
		time.Sleep(10 * time.Second)
		blind := r.Say(approvalOps, "bob", "/approve A1")
		time.Sleep(time.Minute)
		assert.Equal(t, governor.ReasonVoteBlind, r.Record(blind).Reason)
		r.Platform.FailSends(nil)
		r.Patience = time.Hour
		assert.Contains(t, r.Next(approvalOps), "Request A1")
		shown := time.Now()
		assert.Contains(t, r.Next(approvalOps), "not been posted")
		assert.Equal(t, "done", r.Ask(approvalOther, "bob", "hello"), "the waiting turn holds no place")

		assert.Contains(t, r.Next(approvalOps), "A1: timed out after 5 min.")
		assert.Equal(t, 5*time.Minute, time.Since(shown))
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve A1"), "over already: timed out")
		assert.Equal(t, []channelbase.Reason{governor.ReasonVoteTimeout}, r.reasons())
	}, impatient)
}

func TestApprovalThatIsNeverDeliveredIsDenied(t *testing.T) {
	for failure, wait := range map[error]time.Duration{
		errors.New("outage"): 5 * time.Minute,
		&channelbase.SendError{Err: errors.New("blocked"), Permanent: true}: 0,
	} {
		approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
			r.Platform.FailSends(func(channelbase.Outgoing) error { return failure })
			r.Say(approvalOps, "alice", "$ make")
			time.Sleep(wait)
			assert.Equal(t, []channelbase.Reason{governor.ReasonNeverShown}, r.reasons())
			assert.NotContains(t, r.postsAfter(approvalOps, func() { r.Platform.FailSends(nil); time.Sleep(time.Hour) }), "needs approval")
		})
	}
}

func TestApprovalEndsWithItsTurnOrItsProcess(t *testing.T) {
	for name, end := range map[string]func(*approvalRig){
		"cancel": func(r *approvalRig) { r.tell(approvalOps, "alice", "/cancel"); r.Say(approvalOps, "alice", "$ make") },
		"stop":   func(r *approvalRig) { r.Stop(); r.Start() },
		"crash":  func(r *approvalRig) { r.Crash(); r.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
				r.tell(approvalOps, "alice", "$ make")
				assert.Contains(t, r.postsAfter(approvalOps, func() { end(r) }), "Request A2")
				voided, err := r.audit.Query(t.Context(), governor.AuditFilter{Kind: governor.EventApprovalVoided})
				require.NoError(t, err)
				assert.Len(t, voided, 1)
				assert.Contains(t, r.tell(approvalOps, "bob", "/approve A1"), "over already: withdrawn")
				assert.Empty(t, r.commands())
				r.tell(approvalOps, "bob", "/approve")
				assert.Equal(t, []string{"make"}, r.commands())
			})
		})
	}
}

// approvalCards is a platform with cards, of which it keeps the latest question.
type approvalCards struct {
	*channeltest.Platform
	inbox channelbase.Inbox
	key   string
	card  channelbase.Card
}

func (p *approvalCards) use(config *channelbase.Config) {
	rules := config.Policy.(channelbase.Rules)
	rules.Defaults.Progress = channelbase.ProgressCard
	p.Platform, config.Adapter, config.Policy = config.Adapter.(*channeltest.Platform), p, rules
}

func (p *approvalCards) Run(ctx context.Context, inbox channelbase.Inbox) error {
	p.inbox = inbox
	return p.Platform.Run(ctx, inbox)
}

func (p *approvalCards) PostCard(ctx context.Context, message channelbase.Outgoing, card channelbase.Card) (string, error) {
	return "handle", p.UpdateCard(ctx, message, "", card)
}

func (p *approvalCards) UpdateCard(_ context.Context, message channelbase.Outgoing, _ string, card channelbase.Card) error {
	if card.Kind == channelbase.CardQuestion {
		p.key, p.card = message.Key, card
	}
	return nil
}

func (p *approvalCards) click(t *testing.T, user channelbase.UserID, button int) {
	t.Helper()
	require.NoError(t, p.inbox.HandleClick(t.Context(), channelbase.Click{Card: p.key, Button: button, User: user}))
	time.Sleep(5 * time.Second)
	synctest.Wait()
}

func TestApprovalByButton(t *testing.T) {
	cards := new(approvalCards)
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make")
		assert.Equal(t, []channelbase.CardButton{{Label: "Approve"}, {Label: "Deny", Danger: true}}, cards.card.Buttons)
		cards.click(t, "alice", 0)
		assert.Empty(t, r.commands())
		cards.click(t, "bob", 0)
		assert.Equal(t, []string{"make"}, r.commands())
		assert.Empty(t, cards.card.Buttons)
		assert.Equal(t, "approved by bob", strings.ToLower(cards.card.Status))
	}, approvalAdmins("bob"), cards.use)
}
