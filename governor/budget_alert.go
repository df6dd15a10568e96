package governor

import (
	"time"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/store"
)

// The percentages at which a room is alerted.
const budgetFirstAlert, budgetLastAlert = 75, 95

// budgetNews is what one debit gives cause to say. Spend only rises, and writes
// run one at a time, so exactly one debit crosses each threshold.
type budgetNews struct {
	events    []channelbase.Event
	alerts    []channelbase.Text
	crossed   int64     // the highest percentage that they are about
	until     time.Time // when the alerts no longer hold
	estimated bool
	unpriced  bool
	// pressing says that some budget has had an alert, which a room may be owed.
	pressing bool
}

func (n *budgetNews) note(cause channelbase.Event, after Balance, charge Spend) {
	raise := func(kind channelbase.EventKind) { n.events = append(n.events, after.event(cause.Turn.Event(kind))) }
	was, is := after.percent(after.used(after.Spend)-after.used(charge)), after.Percent()
	n.pressing = n.pressing || is >= budgetFirstAlert
	if was < budgetFirstAlert && is >= budgetFirstAlert || was < budgetLastAlert && is >= budgetLastAlert {
		raise(EventBudgetAlert)
		n.alerts = append(n.alerts, after.line(cause.Turn.Senders()...))
		if n.crossed = max(n.crossed, budgetFirstAlert); is >= budgetLastAlert {
			n.crossed = budgetLastAlert
		}
		n.estimated = n.estimated || after.Unit.of(after.Estimated) > 0
		if after.End.After(n.until) {
			n.until = after.End
		}
	}
	if after.Exhausted() && after.Unit.of(after.Reported)-after.Unit.of(charge.Reported) < after.Unit.of(after.Allowance()) {
		raise(EventBudgetExhausted)
	}
	if after.Unit == UnitUSD && charge.Unpriced > 0 && charge.Unpriced == after.Unpriced {
		raise(EventBudgetUnpriced)
		n.unpriced = true
	}
}

// announce tells the room and the other features, in the debit's own write. No
// failure here may undo the debit.
func (m budgetMeter) announce(tx *store.Tx, cause channelbase.Event, news budgetNews) {
	log := m.channel.Logger()
	try := func(part func(*store.Tx) error) {
		if err := tx.Try(part); err != nil {
			log.Error("cannot raise a budget alert", "ref", cause.TurnID, "error", err)
		}
	}
	for _, event := range news.events {
		try(func(tx *store.Tx) error { return m.channel.Emit(tx, event) })
		tx.AfterCommit(func() {
			log.Warn("a budget needs attention", "event", event.Kind, "chat", event.Room.ID, "budget", event.Detail)
		})
	}
	if news.unpriced {
		model := budgetSay.unnamedModel
		if cause.Usage.Model != "" {
			model = channelbase.Verbatim(markdown.Code(markdown.Excerpt(cause.Usage.Model, 80)))
		}
		try(func(tx *store.Tx) error { return m.tell(tx, cause.Turn, budgetSay.noPrice.With(model)) })
	}
	switch {
	case len(news.alerts) > 0:
		text := channelbase.Paragraphs(budgetSay.alert.With(news.crossed), channelbase.Lines(news.alerts...))
		if news.estimated {
			text = channelbase.Paragraphs(text, budgetSay.onlyEstimate)
		}
		try(func(tx *store.Tx) error { return m.alert(tx, cause.Turn, text, news.until) })
	case news.pressing && cause.Turn.Attended():
		try(func(tx *store.Tx) error { return m.alertAgain(tx, cause) })
	}
}

// alert posts an alert and keeps it, in case it does not arrive.
func (m budgetMeter) alert(tx *store.Tx, turn *channelbase.Turn, text channelbase.Text, until time.Time) error {
	if err := m.tell(tx, turn, text); err != nil {
		return err
	}
	return tx.Do(`INSERT INTO qtag_budget_alerts (channel, chat, turn, owed, ends_at, en, zh) VALUES ($1, $2, $3, FALSE, $4, $5, $6)
		ON CONFLICT (channel, chat) DO UPDATE SET turn = $3, owed = FALSE, ends_at = $4, en = $5, zh = $6`,
		turn.Room.Channel, turn.Room.ID, turn.ID, store.Millis(until), store.Text(text.EN), store.Text(text.ZH))
}

// budgetOweAlert notes that a notice of the turn that raised an alert was not delivered.
func budgetOweAlert(tx *store.Tx, failure channelbase.Event) error {
	return tx.Do(`UPDATE qtag_budget_alerts SET owed = TRUE WHERE channel = $1 AND chat = $2 AND turn = $3`,
		failure.Room.Channel, failure.Room.ID, failure.TurnID)
}

// alertAgain sends an alert that the room missed along with a member's answer.
func (m budgetMeter) alertAgain(tx *store.Tx, cause channelbase.Event) error {
	var until int64
	text, owed, err := store.One(tx, func(row store.Row) (text channelbase.Text, err error) {
		err = row.Scan(&text.EN, &text.ZH, &until)
		return text, err
	}, `SELECT en, zh, ends_at FROM qtag_budget_alerts WHERE channel = $1 AND chat = $2 AND owed AND ends_at > $3`,
		cause.Room.Channel, cause.Room.ID, store.Millis(cause.At))
	if !owed {
		return err
	}
	return m.alert(tx, cause.Turn, text, store.Time(until))
}

// tell posts as a reply where it can, which needs no cold send.
func (m budgetMeter) tell(tx *store.Tx, turn *channelbase.Turn, text channelbase.Text) error {
	for _, running := range m.channel.Running() {
		if running.ID == turn.ID {
			return running.Tell(tx, text)
		}
	}
	return m.channel.Post(tx, channelbase.Post{Chat: turn.Room.Chat, Thread: turn.Thread, Text: text})
}
