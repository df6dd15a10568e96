package feishu_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"qtag/channelbase"
	"qtag/feishu"
	"qtag/feishu/feishutest"
	"qtag/internal/simulation"
)

func TestThePromisesHoldOnFeishuAndNothingIsShownTwice(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := must(feishutest.Start(feishutest.Config{InMemory: true, Seed: seed}))
				t.Cleanup(p.Close)
				simulation.Run(t, seed, stormy{p})
			})
		})
	}
}

type stormy struct{ p *feishutest.Platform }

func (s stormy) Adapter() channelbase.Adapter {
	return must(feishu.New(feishu.Config{
		ClientID: s.p.ClientID, ClientSecret: s.p.ClientSecret, APIHost: s.p.APIHost, HTTPClient: s.p.HTTPClient, Logger: slog.New(slog.DiscardHandler),
	}))
}

// Deliver gives up where Feishu would not, as a message that came hours later
// could not be expected in order.
func (s stormy) Deliver(m channelbase.Inbound) error {
	synctest.Wait() // for the socket
	said, payload := s.p.Callback(feishutest.Message{ID: string(m.ID), Group: string(m.Chat.ID), Sender: string(m.Sender.ID), Nick: m.Sender.Name, Text: m.Text})
	frame := fmt.Sprint(said.Event, rand.Uint64())
	if err := s.p.PushFrame(feishutest.Fragment(frame, 0, 1, payload)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	ack, err := s.p.WaitAck(ctx, frame)
	if err == nil && ack.Code != http.StatusOK {
		err = errors.New("not acknowledged")
	}
	return err
}

func (s stormy) Texts(chat channelbase.ChatID) (texts []string) {
	for _, post := range s.p.Posts(string(chat)) {
		texts = append(texts, post.Text)
	}
	return texts
}

func (s stormy) Trouble(random *rand.Rand) {
	faults := []feishutest.Fault{{TakesEffect: true}, {Status: http.StatusServiceUnavailable}, {Code: 230020}}
	fault := faults[random.IntN(len(faults))]
	fault.API, fault.Lasting = []string{feishutest.APIReply, feishutest.APIPatch}[random.IntN(2)], true
	s.p.Fail(fault)
}

func (s stormy) Calm() { s.p.Mend() }

func (stormy) Repeats(int) int { return 0 }
