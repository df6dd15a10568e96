package governor_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
)

var (
	ledgerOps      = channeltest.Group("cidOps+/==")
	ledgerDev      = channeltest.Group("cidDev")
	ledgerOperator = channelbase.Member{ID: "cli:root", Name: "root"}
	ledgerShanghai = time.FixedZone("CST", 8*60*60)
)

const ledgerSecret = "s3cret-\"value\"-0123"

// ledgerBed is a channel with budgets, audit and pauses. Root is the channel's
// admin, and Alice is the admin of the ops room alone.
type ledgerBed struct {
	*channeltest.Harness
	t       *testing.T
	budgets *governor.Budgets
	audit   *governor.Audit
	pauses  *governor.Pauses
}

func ledgerTest(t *testing.T, budgets governor.BudgetConfig, test func(*testing.T, *ledgerBed), adjust ...func(*channelbase.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		bed := &ledgerBed{t: t}
		bed.Harness = channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
			config.Secrets = []string{ledgerSecret}
			config.Policy = channelbase.Rules{
				GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen,
				Defaults: channelbase.RoomSettings{Admins: []channelbase.UserID{"root"}, Timezone: ledgerShanghai},
				Groups:   map[channelbase.ChatID]channelbase.RoomSettings{ledgerOps.ID: {Admins: []channelbase.UserID{"alice", "root"}}},
			}
			bed.budgets, bed.audit, bed.pauses = ledgerFeatures(t, config, budgets)
			for _, adjust := range adjust {
				adjust(config)
			}
		})
		bed.Agent.Play(ledgerScript)
		test(t, bed)
	})
}

func ledgerFeatures(tb testing.TB, config *channelbase.Config, settings governor.BudgetConfig) (*governor.Budgets, *governor.Audit, *governor.Pauses) {
	tb.Helper()
	audit, err := governor.NewAudit(tb.Context(), governor.AuditConfig{Store: config.Store})
	require.NoError(tb, err)
	pauses, err := governor.NewPauses(tb.Context(), governor.PauseConfig{Store: config.Store, Audit: audit})
	require.NoError(tb, err)
	settings.Store, settings.Audit = config.Store, audit
	budgets, err := governor.NewBudgets(tb.Context(), settings)
	require.NoError(tb, err)
	config.Features = []channelbase.Feature{pauses, budgets, audit}
	return budgets, audit, pauses
}

// ledgerScript obeys the prompt's words "use N", "wait" and "run COMMAND", in order.
func ledgerScript(ctx context.Context, turn *channeltest.Turn) error {
	words := strings.Fields(turn.Prompt.Text)
	for i, word := range words {
		switch word {
		case "use":
			tokens, _ := strconv.ParseInt(words[i+1], 10, 64)
			turn.Usage(channelbase.Usage{Model: "small", Input: tokens, Total: tokens})
		case "wait":
			if !turn.Work(ctx, 10*time.Second) {
				return nil
			}
		case "run":
			if turn.Shell(ctx, words[i+1]) {
				turn.Text("ran, ")
			}
		}
	}
	turn.Text("done")
	return nil
}

func ledgerAllowTools(config *channelbase.Config) {
	config.Features = append(config.Features, channelbase.Hooks{
		Permit: func(context.Context, *channelbase.RunningTurn, channelbase.PermissionRequest) (channelbase.Decision, error) {
			return channelbase.Decision{Verdict: channelbase.Allow, Reason: "vote", By: channelbase.Member{ID: "root"}}, nil
		},
	})
}

func ledgerTokens(limit float64) *governor.Budget {
	return &governor.Budget{Unit: governor.UnitTokens, Limit: limit}
}

func ledgerPlan(plan governor.BudgetPlan) governor.BudgetConfig {
	return governor.BudgetConfig{Plan: func(channelbase.Room) governor.BudgetPlan { return plan }}
}

func ledgerRoom(chat channelbase.Chat) channelbase.Room {
	return channelbase.Room{Channel: "test", Chat: chat}
}

// posts returns all that a chat is sent while something happens and settles.
func (b *ledgerBed) posts(chat channelbase.Chat, happen func()) string {
	before := len(b.Platform.Posts(chat.ID))
	happen()
	synctest.Wait()
	var texts []string
	for _, post := range b.Platform.Posts(chat.ID)[before:] {
		texts = append(texts, post.Text)
	}
	return strings.Join(texts, "\n")
}

func (b *ledgerBed) ask(chat channelbase.Chat, sender channelbase.UserID, text string) string {
	return b.posts(chat, func() { b.Say(chat, sender, text) })
}

func (b *ledgerBed) dispatch(origin channelbase.Origin, source, prompt string) channelbase.Outcome {
	b.t.Helper()
	outcome, err := b.Channel.DispatchProactive(b.t.Context(), channelbase.ProactiveTurn{Chat: ledgerOps, Origin: origin, Source: source, Prompt: prompt})
	require.NoError(b.t, err)
	synctest.Wait()
	return outcome
}

func (b *ledgerBed) rows(filter governor.AuditFilter) []governor.AuditRow {
	b.t.Helper()
	rows, err := b.audit.Query(b.t.Context(), filter)
	require.NoError(b.t, err)
	return rows
}

// balance is that of the narrowest budget over a member in the ops room.
func (b *ledgerBed) balance(member channelbase.UserID) governor.Balance {
	b.t.Helper()
	balances, err := b.budgets.Balances(b.t.Context(), governor.Spender{Room: ledgerRoom(ledgerOps), Member: member})
	require.NoError(b.t, err)
	return balances[len(balances)-1]
}

func (b *ledgerBed) exec(statement string) {
	b.t.Helper()
	_, err := b.Config.Store.Exec(b.t.Context(), statement)
	require.NoError(b.t, err)
}
