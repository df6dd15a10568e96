package channeltest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

func TestParrotConforms(t *testing.T) {
	channeltest.Conform(t, func(t *testing.T) (channelbase.Adapter, channeltest.Fake) {
		adapter, fake := startAviary()
		t.Cleanup(fake.Close)
		return adapter, fake
	})
}

func TestTheGuideShowsTheAdapterThatIsTested(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	_, code, found := strings.Cut(read("example_adapter_test.go"), "\n)\n\n")
	require.True(t, found)
	assert.Contains(t, read("../../docs/adapters.md"), code)
}

// flawed is parrot with one thing wrong.
type flawed struct {
	parrot
	limits  func(*channelbase.Capabilities)
	inbound func(context.Context, channelbase.Inbox, channelbase.Inbound) error
	failure func(*channelbase.SendError)
	leak    <-chan struct{}
}

type flawedInbox struct {
	channelbase.Inbox
	flawed flawed
}

func (in flawedInbox) HandleInbound(ctx context.Context, message channelbase.Inbound) error {
	return in.flawed.inbound(ctx, in.Inbox, message)
}

func (f flawed) Capabilities() channelbase.Capabilities {
	limits := f.parrot.Capabilities()
	if f.limits != nil {
		f.limits(&limits)
	}
	return limits
}

func (f flawed) Run(ctx context.Context, inbox channelbase.Inbox) error {
	if f.inbound != nil {
		inbox = flawedInbox{inbox, f}
	}
	if f.leak != nil {
		go func() { <-f.leak }()
	}
	return f.parrot.Run(ctx, inbox)
}

func (f flawed) Send(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	id, err := f.parrot.Send(ctx, message)
	if failure, ok := errors.AsType[*channelbase.SendError](err); ok && f.failure != nil {
		f.failure(failure)
	}
	return id, err
}

func TestTheSuiteFindsFlaws(t *testing.T) {
	inBackground := func(ctx context.Context, inbox channelbase.Inbox, m channelbase.Inbound) error {
		go func() { _ = inbox.HandleInbound(ctx, m) }()
		return nil
	}
	for check, flaw := range map[string]flawed{
		"acknowledges only after the store": {inbound: inBackground},
		"keeps the order of a chat":         {inbound: inBackground},
		"does not acknowledge a failure": {inbound: func(ctx context.Context, inbox channelbase.Inbox, m channelbase.Inbound) error {
			_ = inbox.HandleInbound(ctx, m)
			return nil
		}},
		"keeps ids byte for byte": {inbound: func(ctx context.Context, inbox channelbase.Inbox, m channelbase.Inbound) error {
			m.Chat.ID = channelbase.ChatID(strings.ToLower(string(m.Chat.ID)))
			return inbox.HandleInbound(ctx, m)
		}},
		"stops while the store hangs": {inbound: func(ctx context.Context, inbox channelbase.Inbox, m channelbase.Inbound) error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			return inbox.HandleInbound(ctx, m)
		}},
		"stops promptly and cleanly":     {leak: make(chan struct{})},
		"sends anything within MaxBytes": {limits: func(c *channelbase.Capabilities) { c.MaxBytes += 100 }},
		"has a sub-additive Measure": {limits: func(c *channelbase.Capabilities) {
			c.Measure = func(s string) int { return len(s) + strings.Count(s, "<at") }
		}},
		"leaves a throttled send to be retried":    {failure: func(e *channelbase.SendError) { e.Permanent = true }},
		"calls a refusal permanent":                {failure: func(e *channelbase.SendError) { e.Permanent = false }},
		"admits to an unknown outcome":             {failure: func(e *channelbase.SendError) { e.OutcomeUnknown = false }},
		"leaves a send in an outage to be retried": {failure: func(e *channelbase.SendError) { e.Err = fmt.Errorf("bad token %s", parrotToken) }},
	} {
		t.Run(check, func(t *testing.T) {
			found := false
			channeltest.ConformWith(t, func(t *testing.T) (channelbase.Adapter, channeltest.Fake) {
				if path.Base(t.Name()) != strings.ReplaceAll(check, " ", "_") {
					t.SkipNow()
				}
				adapter, fake := startAviary()
				t.Cleanup(fake.Close)
				if flaw.parrot = adapter; flaw.leak != nil {
					over := make(chan struct{})
					flaw.leak = over
					t.Cleanup(func() { close(over) })
				}
				return flaw, fake
			}, func(t *testing.T, problem string) {
				found = true
				t.Skip(problem)
			})
			assert.True(t, found)
		})
	}
}
