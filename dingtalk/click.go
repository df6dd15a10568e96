package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// clickWait leaves time for the ack to arrive within DingTalk's 2 seconds.
const clickWait = 1500 * time.Millisecond

var (
	errForeignCard = errors.New("the card is not qtag's")
	errNoChoice    = errors.New("no button was chosen")
)

func parseClick(data string) (channelbase.Click, error) {
	if err := adapterkit.CheckObject(data); err != nil {
		return channelbase.Click{}, err
	}
	callback := gjson.Parse(data)
	key, ours := strings.CutPrefix(callback.Get("outTrackId").Str, trackPrefix)
	click := channelbase.Click{Card: key, User: channelbase.UserID(callback.Get("userId").String())}
	switch {
	case !ours:
		return click, errForeignCard
	case click.User == "":
		return click, errors.New("it has no userId")
	}
	action := embedded(embedded(callback.Get("content")).Get("cardPrivateData"))
	if action.Get("actionIds.0").Str == stopAction {
		return click, nil
	}
	params := embedded(action.Get("params"))
	chosen := embedded(embedded(params.Get("form")).Get(choiceField)).Array()
	if params.Get("user_cancel").Bool() || len(chosen) != 1 {
		return click, errNoChoice
	}
	value := chosen[0]
	if value.IsObject() {
		value = value.Get("value")
	}
	var err error
	if click.Button, err = strconv.Atoi(value.String()); err != nil || click.Button < 0 {
		return click, errNoChoice
	}
	return click, nil
}

// embedded reads a value that may have been encoded again, into a string.
func embedded(value gjson.Result) gjson.Result {
	if inner := gjson.Parse(value.Str); inner.Type == gjson.JSON {
		return inner
	}
	return value
}

// takeClick never blocks. It calls answer once, within clickWait. A click that
// is not stored by then is reported as not taken, and is still stored if it can be.
func (a *Adapter) takeClick(in *intake, data string, answer func(Ack, error)) {
	click, err := parseClick(data)
	switch {
	case errors.Is(err, errForeignCard):
		answer(ackNotOurs(), nil)
		return
	case errors.Is(err, errNoChoice): // Someone closed the form. The question stays open for others.
		answer(ackTaken(), nil)
		return
	case err != nil:
		answer(ackNotTaken(), fmt.Errorf("dingtalk: bad click: %w", err))
		return
	}

	answered := a.unanswered.add(trackPrefix + click.Card)
	var once sync.Once
	finish := func(err error) {
		once.Do(func() {
			defer answered()
			if err != nil {
				answer(ackNotTaken(), fmt.Errorf("dingtalk: storing a click: %w", err))
			} else {
				answer(ackTaken(), nil)
			}
		})
	}
	late := a.config.Clock.AfterFunc(clickWait, func() { finish(context.DeadlineExceeded) })
	in.submitClick(click, len(data), func(err error) {
		late.Stop()
		finish(err)
	})
}

// unanswered holds the cards with a click that is owed its ack. DingTalk asks
// that such a card is not updated.
type unanswered struct {
	mu    sync.Mutex
	cards map[string]chan struct{} // Of each card's latest click, which is answered last.
}

func (u *unanswered) add(track string) (answered func()) {
	done := make(chan struct{})
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cards == nil {
		u.cards = map[string]chan struct{}{}
	}
	u.cards[track] = done
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if close(done); u.cards[track] == done {
			delete(u.cards, track)
		}
	}
}

func (u *unanswered) wait(ctx context.Context, track string) {
	u.mu.Lock()
	done := u.cards[track]
	u.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
