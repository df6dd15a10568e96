package governor_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/store"
)

var (
	approvalOps   = channeltest.Group("cidOps+/==")
	approvalOther = channeltest.Group("cidOther")
	approvalRoot  = channelbase.Member{ID: "local:root", Name: "root"}
)

// approvalRig is a channel with approvals. Its agent runs each line of a message
// that starts with "$ " as a command, and stops at the first denial.
type approvalRig struct {
	*channeltest.Harness
	approvals *governor.Approvals
	audit     *governor.Audit

	mu       sync.Mutex
	settings governor.ApprovalSettings
	events   []channelbase.Event
	ran      []string
	broken   channelbase.EventKind // recording it fails
}

func approvalTest(t *testing.T, settings governor.ApprovalSettings, test func(*testing.T, *approvalRig), tweaks ...func(*channelbase.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &approvalRig{settings: settings}
		r.Harness = channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
			var err error
			r.audit, err = governor.NewAudit(t.Context(), governor.AuditConfig{Store: config.Store})
			require.NoError(t, err)
			r.approvals, err = governor.NewApprovals(t.Context(), governor.ApprovalsConfig{Store: config.Store, Settings: r.currentSettings, Audit: r.audit})
			require.NoError(t, err)
			config.Features = []channelbase.Feature{r.approvals, r.audit, channelbase.Hooks{Record: r.record}}
			for _, tweak := range tweaks {
				tweak(config)
			}
		})
		r.Agent.Play(r.script)
		test(t, r)
	})
}

func approvalAdmins(admins ...channelbase.UserID) func(*channelbase.Config) {
	return func(config *channelbase.Config) {
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.Admins = admins
		config.Policy = rules
	}
}

func (r *approvalRig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *approvalRig) currentSettings(channelbase.Room) (settings governor.ApprovalSettings) {
	r.locked(func() { settings = r.settings })
	return settings
}

func (r *approvalRig) record(tx *store.Tx, event channelbase.Event) (err error) {
	r.locked(func() {
		if event.Kind == r.broken {
			err = fmt.Errorf("cannot record %s", event.Kind)
		}
	})
	tx.AfterCommit(func() { r.locked(func() { r.events = append(r.events, event) }) })
	return err
}

func (r *approvalRig) script(ctx context.Context, turn *channeltest.Turn) error {
	for line := range strings.Lines(turn.Prompt.Text) {
		if _, command, ok := strings.Cut(strings.TrimSpace(line), "$ "); ok {
			if !turn.Shell(ctx, command) {
				return nil
			}
			r.locked(func() { r.ran = append(r.ran, command) })
		}
	}
	turn.Text("done")
	return nil
}

// commands lists what has run, once all is quiet.
func (r *approvalRig) commands() (ran []string) {
	synctest.Wait()
	r.locked(func() { ran = r.ran })
	return ran
}

func (r *approvalRig) eventsOf(kind channelbase.EventKind) (events []channelbase.Event) {
	synctest.Wait()
	r.locked(func() {
		for _, event := range r.events {
			if event.Kind == kind {
				events = append(events, event)
			}
		}
	})
	return events
}

// reasons lists the reasons of the decisions so far.
func (r *approvalRig) reasons() (reasons []channelbase.Reason) {
	for _, event := range r.eventsOf(channelbase.EventDecided) {
		reasons = append(reasons, event.Reason)
	}
	return reasons
}

// tell says something a second from now, and returns all that is posted in reply.
func (r *approvalRig) tell(chat channelbase.Chat, sender channelbase.UserID, text string) string {
	time.Sleep(time.Second)
	return r.postsAfter(chat, func() { r.Say(chat, sender, text) })
}

func (r *approvalRig) postsAfter(chat channelbase.Chat, do func()) string {
	synctest.Wait()
	before := len(r.Platform.Posts(chat.ID))
	do()
	synctest.Wait()
	var texts []string
	for _, post := range r.Platform.Posts(chat.ID)[before:] {
		texts = append(texts, post.Text)
	}
	return strings.Join(texts, "\n")
}
