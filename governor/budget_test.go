package governor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/store"
)

func TestReportedUsageExhaustsABudgetUntilItsWindowTurnsOver(t *testing.T) {
	ledgerTest(t, ledgerPlan(governor.BudgetPlan{Channel: ledgerTokens(1000)}), func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 900 use 600"), "done", "a running turn is never cut")
		b.Crash()
		b.Start()
		refusal := b.ask(ledgerDev, "bob", "use 1")
		assert.Contains(t, refusal, "This channel: 1,500 tokens of 1,000 tokens (150%); resets 2000-01-02 00:00 CST")
		assert.Len(t, b.Agent.Turns(), 1)
		assert.Equal(t, governor.ReasonBudget, b.rows(governor.AuditFilter{Chat: ledgerDev.ID})[0].Reason)
		assert.Len(t, b.rows(governor.AuditFilter{Kind: governor.EventBudgetExhausted}), 1)

		time.Sleep(16*time.Hour - time.Second)
		assert.Equal(t, refusal, b.ask(ledgerDev, "bob", "use 1"))
		time.Sleep(time.Second)
		assert.Equal(t, "done", b.ask(ledgerDev, "bob", "use 1"))
	})
}

func TestEachBudgetCoversItsOwnScope(t *testing.T) {
	hundred := ledgerTokens(100)
	for name, c := range map[string]struct {
		config                     governor.BudgetConfig
		aliceInDev, bobInOps, both bool // whether each is still admitted
	}{
		"process": {config: governor.BudgetConfig{Process: hundred}},
		"channel": {config: ledgerPlan(governor.BudgetPlan{Channel: hundred, Room: ledgerTokens(1e6)})},
		"room":    {config: ledgerPlan(governor.BudgetPlan{Channel: ledgerTokens(1e6), Room: hundred}), aliceInDev: true, both: true},
		"member":  {config: ledgerPlan(governor.BudgetPlan{Member: hundred}), bobInOps: true, both: true},
	} {
		t.Run(name, func(t *testing.T) {
			ledgerTest(t, c.config, func(t *testing.T, b *ledgerBed) {
				b.ask(ledgerOps, "alice", "use 100")
				assert.Contains(t, b.ask(ledgerOps, "alice", "use 1"), "used up")
				assert.Equal(t, c.aliceInDev, b.ask(ledgerDev, "alice", "use 1") == "done")
				assert.Equal(t, c.bobInOps, b.ask(ledgerOps, "bob", "use 1") == "done")
				assert.Equal(t, c.both, b.ask(ledgerDev, "bob", "use 1") == "done")
			})
		})
	}
}

func TestProactiveTurnsObeyBudgetsAndAreAudited(t *testing.T) {
	monthly := &governor.Budget{Unit: governor.UnitTokens, Limit: 300, Window: governor.WindowMonth}
	ledgerTest(t, ledgerPlan(governor.BudgetPlan{Room: monthly, Job: ledgerTokens(100)}), func(t *testing.T, b *ledgerBed) {
		require.NoError(t, b.dispatch(channelbase.OriginJob, "job:a", "use 100").Err())
		waits := b.dispatch(channelbase.OriginJob, "job:a", "use 1")
		assert.WithinDuration(t, time.Date(2000, 1, 2, 0, 0, 0, 0, ledgerShanghai), waits.Until, 0)
		assert.Contains(t, b.ask(ledgerOps, "alice", "/budget topup 1 job a"), "Added 1 tokens")
		require.NoError(t, b.dispatch(channelbase.OriginJob, "job:a", "use 1").Err())
		require.NoError(t, b.dispatch(channelbase.OriginJob, "job:b", "use 99").Err())
		require.NoError(t, b.dispatch(channelbase.OriginUpkeep, "memory", "use 100").Err())

		for _, origin := range []channelbase.Origin{channelbase.OriginJob, channelbase.OriginWebhook, channelbase.OriginUpkeep} {
			outcome := b.dispatch(origin, "job:a", "use 1")
			assert.Equal(t, governor.ReasonBudget, outcome.Reason, origin)
			assert.WithinDuration(t, time.Date(2000, 2, 1, 0, 0, 0, 0, ledgerShanghai), outcome.Until, 0, "the last reset counts")
			rows := b.rows(governor.AuditFilter{Turn: outcome.Turn})
			require.Len(t, rows, 2)
			assert.Equal(t, governor.ReasonBudget, rows[0].Reason)
			assert.Contains(t, string(rows[1].Facts), `"origin":"`+string(origin))
		}
	})
}

func TestAWaitingTurnIsCheckedAgainWhenItStarts(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(100)}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "alice", "wait use 100")
		waiting := b.Say(ledgerOps, "bob", "use 1")
		assert.Contains(t, b.posts(ledgerOps, func() { time.Sleep(time.Minute) }), "used up")
		assert.Equal(t, channelbase.StateDeclined, b.Record(waiting).State)
	})
}

func TestADebitIsNeitherLostNorDoubledByACrash(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "alice", "use 300 wait")
		b.Crash()
		b.Agent.Play(func(_ context.Context, turn *channeltest.Turn) error {
			turn.Usage(channelbase.Usage{Total: 7})
			turn.Text("done")
			return nil
		})
		assert.Equal(t, "done", b.posts(ledgerOps, b.Start))
		assert.Equal(t, governor.Spend{Reported: governor.Amount{Tokens: 307}, Unpriced: 307}, b.balance("").Spend)
	})
}

func TestADebitOutlivesOtherHooksThatFail(t *testing.T) {
	broken := channelbase.Hooks{Record: func(_ *store.Tx, event channelbase.Event) error {
		if event.Kind == channelbase.EventUsage || event.Kind == governor.EventBudgetAlert {
			return errors.New("broken")
		}
		return nil
	}}
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		assert.Equal(t, 1, strings.Count(b.ask(ledgerOps, "alice", "use 800"), "Budget alert"))
		assert.EqualValues(t, 800, b.balance("").Reported.Tokens)
	}, func(config *channelbase.Config) { config.Features = append(config.Features, broken) })
}

func TestAlertsGoOutOnceEach(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "use 749"))
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 1"), "750 tokens of 1,000 tokens (75%)")
		b.Crash()
		b.Start()
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "use 199"))
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 1"), "(95%)")
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "use 50"))
		assert.Len(t, b.rows(governor.AuditFilter{Kind: governor.EventBudgetAlert}), 2)
		assert.Len(t, b.rows(governor.AuditFilter{Kind: "budget"}), 3)
	})
}

func TestAnAlertNamesTheLineThatWasCrossed(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 800"), "75% reached")
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 300"), "95% reached")
	})
}

func TestAnAlertThatCouldNotBeDeliveredGoesWithTheNextAnswer(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		b.Platform.FailSends(func(channelbase.Outgoing) error {
			return &channelbase.SendError{Err: errors.New("out of reach"), Permanent: true}
		})
		b.dispatch(channelbase.OriginJob, "job:a", "use 800")
		b.Platform.FailSends(nil)
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 1"), "(80%)")
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "use 1"))
		assert.NotEmpty(t, b.rows(governor.AuditFilter{Kind: channelbase.EventUndelivered}))
	})
}

func TestAnEstimateOnlyWarns(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(10)}, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "alice", strings.Repeat("x", 400)), "An estimate only warns")
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "more"))
		assert.Greater(t, b.balance("").Estimated.Tokens, int64(100))
		assert.False(t, b.balance("").Exhausted())
	})
}

func TestDollarsNeedAPrice(t *testing.T) {
	config := governor.BudgetConfig{Process: &governor.Budget{Unit: governor.UnitUSD, Limit: 0.3}, Prices: governor.Prices{"large": {Input: 1}}}
	ledgerTest(t, config, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 9000000"), "no price for `small`")
		assert.Equal(t, "done", b.ask(ledgerOps, "alice", "use 1000000"))
		assert.Contains(t, b.ask(ledgerOps, "bob", "/budget"), "$0.00 of $0.30 (0%), not counting 10,000,000 tokens that have no price")
	})
	config.Prices = governor.Prices{"Small": {Input: 0.1}}
	ledgerTest(t, config, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "alice", "use 1000000 use 1000000 use 1000000")
		assert.Contains(t, b.ask(ledgerOps, "alice", "use 1"), "$0.30 of $0.30")
		assert.Contains(t, b.ask(ledgerOps, "root", "/budget topup 5 tokens"), "counts usd")
		assert.Contains(t, b.ask(ledgerOps, "root", "／BUDGET　top up ＄１.５"), "$0.30 of $1.80")
	})
}

func TestAMergedTurnIsSharedAmongItsMembers(t *testing.T) {
	ledgerTest(t, ledgerPlan(governor.BudgetPlan{Member: ledgerTokens(1000)}), func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "root", "wait")
		b.Say(ledgerOps, "alice", "use 101")
		b.Say(ledgerOps, "bob", "run ls")
		b.posts(ledgerOps, func() { time.Sleep(time.Minute) })
		assert.EqualValues(t, 51, b.balance("alice").Reported.Tokens)
		assert.EqualValues(t, 50, b.balance("bob").Reported.Tokens)
		assert.Contains(t, string(b.rows(governor.AuditFilter{Kind: channelbase.EventDecided})[0].Facts), `{"id":"bob","name":"Bob"}`)
	}, func(config *channelbase.Config) {
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.DispatchMode = channelbase.DispatchCollect
		config.Policy = rules
	})
}

func TestATopUpTakesAnAdminOfAllThatTheBudgetCovers(t *testing.T) {
	config := ledgerPlan(governor.BudgetPlan{Channel: ledgerTokens(1000), Room: ledgerTokens(100), Member: ledgerTokens(1000)})
	config.Process = ledgerTokens(1000)
	ledgerTest(t, config, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "alice", "/budget topup 50"), "Say which")
		b.ask(ledgerOps, "bob", "use 100")
		assert.Contains(t, b.ask(ledgerOps, "bob", "/budget topup 50"), "Only a member of `admins`")
		for _, scope := range []string{"channel", "member bob", "process"} {
			assert.Contains(t, b.ask(ledgerOps, "alice", "/budget topup 50 "+scope), "can top it up")
			assert.Contains(t, b.ask(ledgerOps, "root", "/budget topup 50 "+scope), "100 tokens of 1,050 tokens")
		}
		assert.Contains(t, b.ask(ledgerOps, "root", "/budget topup 50 member Bob"), "a name will not do")
		assert.Contains(t, b.ask(ledgerOps, "alice", "/budget topup 1 job a"), "no job budget")
		assert.Contains(t, b.ask(ledgerOps, "alice", "/budget topup 1k"), "This room: 100 tokens of 1,100 tokens")
		assert.Equal(t, "done", b.ask(ledgerOps, "bob", "use 1"))
		assert.EqualValues(t, "alice", b.rows(governor.AuditFilter{Kind: governor.EventBudgetToppedUp})[0].Member.ID)

		other := b.Config
		other.Name, other.Policy = "other", channelbase.Rules{}
		channel, err := channelbase.New(t.Context(), other)
		require.NoError(t, err)
		assert.Contains(t, b.ask(ledgerOps, "root", "/budget topup 50 process"), "admin of every channel", channel.Name())

		time.Sleep(24 * time.Hour)
		assert.Zero(t, b.balance("bob").TopUp, "a top-up ends with its window")
	})
}

func TestBudgetsAreManagedWithNoChannel(t *testing.T) {
	config := ledgerPlan(governor.BudgetPlan{Room: ledgerTokens(100), RoomZone: ledgerShanghai})
	ledgerTest(t, config, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "bob", "use 100")
		budgets, _, _ := ledgerFeatures(t, &channelbase.Config{Store: b.Config.Store}, config)
		room := governor.Spender{Room: ledgerRoom(ledgerOps)}
		_, err := budgets.TopUp(t.Context(), governor.BudgetChannel, room, 5, ledgerOperator)
		assert.ErrorIs(t, err, governor.ErrNoBudget)
		_, err = budgets.TopUp(t.Context(), governor.BudgetRoom, room, -5, ledgerOperator)
		assert.ErrorContains(t, err, "not above zero")
		balance, err := budgets.TopUp(t.Context(), governor.BudgetRoom, room, 5, ledgerOperator)
		require.NoError(t, err)
		assert.False(t, balance.Exhausted())
		assert.Equal(t, "done", b.ask(ledgerOps, "bob", "use 5"))

		require.NoError(t, budgets.Reset(t.Context(), governor.BudgetRoom, room, ledgerOperator))
		assert.Zero(t, b.balance("").Spend)
		assert.Len(t, b.rows(governor.AuditFilter{Member: ledgerOperator.ID}), 2)
	})
}

func TestANewLimitKeepsWhatTheWindowHasSpent(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(1000)}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "bob", "use 100")
		require.NoError(t, b.budgets.Reload(ledgerTokens(100), nil, nil))
		assert.ErrorContains(t, b.budgets.Reload(nil, governor.Prices{"small": {Input: -1}}, nil), "Prices.small.input")
		assert.Contains(t, b.ask(ledgerOps, "bob", "use 1"), "100 tokens of 100 tokens")
	})
}

func TestOldWindowsAreRemoved(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(100)}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "bob", "use 1")
		b.Stop()
		time.Sleep(10 * 24 * time.Hour)
		b.Start()
		b.ask(ledgerOps, "bob", "use 1")
		windows, _, err := store.One(b.Config.Store.Read(t.Context()), store.Column[int], `SELECT COUNT(*) FROM qtag_budgets`)
		require.NoError(t, err)
		assert.Equal(t, 1, windows)
	})
}

type ledgerClosed struct{ governor.BudgetLedger }

func (ledgerClosed) Admit(_ context.Context, accounts []governor.Account) ([]governor.Balance, error) {
	return []governor.Balance{{Account: accounts[0], Spend: governor.Spend{Reported: governor.Amount{Tokens: 123}}}}, nil
}

func TestAHostCanReplaceTheLedger(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Process: ledgerTokens(100), Ledger: ledgerClosed{}}, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "bob", "use 1"), "123 tokens of 100 tokens")
	})
}

func TestSpendIsRecordedWithNoBudgetAndExportedAsText(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{Prices: governor.Prices{"*": {Input: 2}}}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerDev, "bob", "use 100")
		time.Sleep(16 * time.Hour)
		b.ask(ledgerDev, "bob", "use 20 use 3")
		message := b.Message(channelbase.Chat{ID: "+cid", Kind: channelbase.ChatGroup, Title: "值班;=1"}, "0123", "use 5")
		message.Sender.Name = "\t=SUM(A1,\"x\")"
		b.Deliver(message)
		synctest.Wait()
		assert.Contains(t, b.ask(ledgerDev, "bob", "/budget"), "Spent here today: 23 tokens; $0.000046.")

		var csv strings.Builder
		require.NoError(t, b.budgets.ExportSpending(t.Context(), &csv, governor.SpendQuery{From: "2000-01-02"}))
		assert.Equal(t, "\uFEFFday,channel,chat,room,member,name,tokens,usd,estimated_tokens,estimated_usd,unpriced_tokens\n"+
			"2000-01-02,test,'+cid,值班；=1,'0123,\"' =SUM(A1,\"\"x\"\")\",5,0.00001,0,0.00,0\n"+
			"2000-01-02,test,cidDev,Group cidDev,bob,Bob,23,0.000046,0,0.00,0\n", csv.String())

		rows, err := b.budgets.Spending(t.Context(), governor.SpendQuery{Member: "bob", ByRoom: true})
		require.NoError(t, err)
		assert.Equal(t, []governor.SpendRow{{
			Channel: "test", Chat: "cidDev", Title: "Group cidDev", Spend: governor.Spend{Reported: governor.Amount{Tokens: 123, Cost: 246_000}},
		}}, rows)
		_, err = b.budgets.Spending(t.Context(), governor.SpendQuery{To: "2000-1-2"})
		assert.ErrorContains(t, err, "to: ")
	})
}

func TestTheHistoryOfSpendEndsWithRetentionButOutlastsAMonth(t *testing.T) {
	const day = 24 * time.Hour
	for _, test := range []struct {
		retention, age time.Duration
		kept           int
	}{{0, 400 * day, 1}, {day, 62 * day, 1}, {day, 65 * day, 0}, {90 * day, 89 * day, 1}, {90 * day, 92 * day, 0}} {
		clock := clockwork.NewFakeClockAt(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(test.age))
		ledgerTest(t, governor.BudgetConfig{Retention: test.retention, Clock: clock}, func(t *testing.T, b *ledgerBed) {
			b.ask(ledgerOps, "alice", "use 10")
			ctx, stop := context.WithTimeout(t.Context(), time.Second)
			defer stop()
			require.NoError(t, b.budgets.Run(ctx))
			rows, err := b.budgets.Spending(t.Context(), governor.SpendQuery{})
			require.NoError(t, err)
			assert.Len(t, rows, test.kept, "%+v", test)
		})
	}
}
