package channelbase

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"

	"qtag/internal/guard"
	"qtag/internal/lanes"
)

const (
	// cardDelay lets a quick answer go as one plain message.
	cardDelay = 500 * time.Millisecond
	// longestGap, in frame intervals, is where the thinning of frames ends.
	longestGap = 20
)

// streams shows running turns on live cards. It only ever posts and updates: the
// outbox closes each card, with the answer, so no failure here can cost one.
type streams struct {
	*env
	outbox *outbox

	mu      sync.Mutex
	running map[TurnID]chan struct{} // closed when no more frames will be sent
}

// frame is what a turn has to show.
type frame struct{ text, tool string }

// begin streams a turn until it ends.
func (ss *streams) begin(t *RunningTurn, heard *transcript) {
	done := make(chan struct{})
	ss.mu.Lock()
	earlier := ss.running[t.ID]
	ss.running[t.ID] = done
	ss.mu.Unlock()
	go func() {
		if earlier != nil { // the run before this one
			<-earlier
		}
		if err := guard.Call(func() error { return ss.stream(t, heard) }); err != nil {
			ss.log.Info("cannot show progress", "ref", t.ID, "error", err)
		}
		ss.mu.Lock()
		defer ss.mu.Unlock()
		if close(done); ss.running[t.ID] == done {
			delete(ss.running, t.ID)
		}
	}()
}

// settle waits for a turn's last frame, which must not land on its answer.
func (ss *streams) settle(id TurnID) {
	ss.mu.Lock()
	done := ss.running[id]
	ss.mu.Unlock()
	if done != nil {
		<-done
	}
}

func (ss *streams) settleAll() {
	for {
		var done chan struct{}
		ss.mu.Lock()
		for _, done = range ss.running {
			break
		}
		ss.mu.Unlock()
		if done == nil {
			return
		}
		<-done
	}
}

func (ss *streams) stream(t *RunningTurn, heard *transcript) error {
	if lanes.Sleep(t.ctx, ss.clock, cardDelay) != nil {
		return nil
	}
	card, posted, err := ss.liveCard(ss.read(), t.ID.String()) // an earlier run's
	if err != nil || card.Unconfirmed {
		return err
	}
	if !posted {
		card = storedCard{
			key: uuid.NewString(), owner: t.ID.String(), Kind: CardAnswer, Chat: t.Room.Chat, address: t.address(),
			Buttons: t.channel.commands.typeable([]Button{{Label: say.stop, Command: "cancel " + t.ID.String(), Danger: true}}),
		}
	}
	interval := cmp.Or(ss.caps.FrameInterval, time.Second)
	var shown frame
	for gap, next := interval, interval; ; {
		wait := gap
		switch now := heard.frame(); {
		case posted && now == shown:
		case !ss.outbox.sparesCall(t.Room.ID):
			wait = gap/2 + rand.N(gap) // or rooms that started together would all ask together again
		default:
			err := ss.show(&card, posted, now)
			if failure, ok := errors.AsType[*SendError](err); err != nil && (!posted || ok && failure.Permanent) {
				return err
			}
			if err == nil {
				shown = now
			}
			posted, gap, next = true, next, min(next*3/2, longestGap*interval)
			wait = gap
		}
		if lanes.Sleep(t.ctx, ss.clock, wait) != nil {
			return nil
		}
	}
}

// show outlives the turn, since a frame that was given up on could still land.
func (ss *streams) show(card *storedCard, posted bool, f frame) error {
	ctx, cancel := context.WithTimeout(ss.outbox.sending, progressTimeout)
	defer cancel()
	// The last word may be half of a secret, which cannot be masked yet.
	text := strings.TrimRightFunc(f.text, func(r rune) bool { return r <= unicode.MaxASCII && !unicode.IsSpace(r) })
	if parts, _ := ss.outbox.split(text); len(parts) > 0 {
		text = parts[len(parts)-1]
	} else {
		text = ""
	}
	if !posted {
		return ss.postCard(ctx, card, text, f.tool)
	}
	return ss.adapter.cards.UpdateCard(ctx, card.message(), card.Handle, ss.face(*card, CardLive, text, Verbatim(f.tool)))
}
