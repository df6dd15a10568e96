package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"qtag/channelbase"
	"qtag/store"
)

const defaultWebhookPrompt = "An outside system reports the event below. Tell this chat briefly what happened and whether anyone needs to act."

// Webhooks returns the handler of POST /channels/{channel}/webhooks/{source}. It
// takes Qwen Code's secret header and body, or GitHub's signature and its own
// body, and answers 202 once the event is stored. During quiet hours, a pause or
// a spent budget it waits for [Scheduler.Run]. Timeouts are the server's to set.
func (s *Scheduler) Webhooks() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /channels/{channel}/webhooks/{source}", s.serveWebhook)
	mux.HandleFunc("POST /channels/{channel}/webhooks/{source}/{$}", s.serveWebhook)
	return mux
}

// receipt is the answer to a webhook that is stored, or needs no turn.
type receipt struct {
	Accepted bool   `json:"accepted"`
	Turn     string `json:"turn,omitempty"`
	Repeat   bool   `json:"repeat,omitempty"`
	// Waiting is why there is no turn yet.
	Waiting channelbase.Reason `json:"waiting,omitempty"`
}

func (s *Scheduler) serveWebhook(w http.ResponseWriter, r *http.Request) {
	room, name := channelbase.Room{Channel: r.PathValue("channel")}, r.PathValue("source")
	answer, err := s.receive(w, r, room, name)
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		if answer.Accepted {
			w.WriteHeader(http.StatusAccepted)
		}
		_ = json.NewEncoder(w).Encode(answer) // the sender has gone
		return
	}
	no := rejectionFor(err)
	s.log(room).Warn("a webhook was refused", "source", name[:min(len(name), maxLabel)], "status", no.status, "error", err)
	if no.retry > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((no.retry+time.Second-1)/time.Second)))
	}
	w.WriteHeader(no.status)
	_ = json.NewEncoder(w).Encode(no) // likewise
}

func (s *Scheduler) receive(w http.ResponseWriter, r *http.Request, room channelbase.Room, name string) (receipt, error) {
	channel, _ := s.channels.get(room.Channel)
	if channel == nil {
		return receipt{}, unauthorised()
	}
	source := s.config.Settings(room).Webhooks.Sources[name]
	d, err := readDelivery(w, r, source)
	if err != nil {
		return receipt{}, err
	}
	target, known := source.Targets[d.target]
	switch {
	case !known:
		return receipt{}, reject(http.StatusNotFound, "unknown_target", "the source has no target named %.80q", d.target)
	case d.ping:
		return receipt{}, nil
	}
	turn := channelbase.ProactiveTurn{
		Chat: target.chat(), Thread: target.ThreadID, Prompt: cmp.Or(source.Prompt, defaultWebhookPrompt), Payload: d.payload,
		Origin: channelbase.OriginWebhook, Creator: channelbase.Member{Name: target.SenderID}, Source: "webhook:" + name, Label: name,
	}
	turn.Key = "webhook:" + room.Channel + "/" + name + "/" + cmp.Or(d.key, uuid.NewString())
	answer, err := s.queue(r.Context(), channel, turn)
	if refusal, refused := errors.AsType[*channelbase.Refusal](err); refused {
		event := webhookEvent(EventWebhookRefused, room.Channel, turn, refusal.Reason)
		err = errors.Join(err, s.db.Write(r.Context(), func(tx *store.Tx) error { return s.emit(tx, event) }))
	}
	return answer, err
}

func webhookEvent(kind channelbase.EventKind, channel string, turn channelbase.ProactiveTurn, why channelbase.Reason) channelbase.Event {
	return channelbase.Event{Kind: kind, Room: channelbase.Room{Channel: channel, Chat: turn.Chat}, Member: turn.Creator, Reason: why, Detail: turn.Label}
}

// queue stores a webhook's turn, or holds it. A repeat is accepted whatever has
// changed since.
func (s *Scheduler) queue(ctx context.Context, channel *channelbase.ChannelBase, turn channelbase.ProactiveTurn) (answer receipt, err error) {
	switch earlier, err := channel.Records().Find(ctx, turn.Key); {
	case err != nil:
		return receipt{}, err
	case len(earlier) > 0:
		return receipt{Accepted: true, Turn: earlier[0].ID.String(), Repeat: true}, nil
	}
	obstacle := s.config.Dispatcher(channel).CheckProactive(ctx, turn)
	refusal, refused := errors.AsType[*channelbase.Refusal](obstacle)
	if obstacle != nil && (!refused || lasting(refusal.Reason)) {
		return receipt{}, obstacle
	}
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		ahead, err := heldIn(tx, channel.Name(), turn.Chat.ID)
		if err != nil {
			return err
		}
		held := heldWebhook{channel: channel.Name(), Turn: turn, Since: s.config.Clock.Now()}
		switch i := slices.IndexFunc(ahead, func(p place) bool { return p.key == turn.Key }); {
		case i >= 0:
			answer = receipt{Accepted: true, Repeat: true, Waiting: ahead[i].reason}
			return nil
		case len(ahead) >= maxHeld:
			return &channelbase.Refusal{Reason: channelbase.ReasonQueueFull}
		case refused:
			held.reason = refusal.Reason
		case len(ahead) > 0: // it must not overtake them
			held.reason = ahead[0].reason
		default:
			current, _ := s.channels.get(channel.Name()) // a reload may have come between
			id, err := s.config.Dispatcher(current).Enqueue(tx, turn)
			answer = receipt{Accepted: true, Turn: id.String()}
			return err
		}
		answer = receipt{Accepted: true, Waiting: held.reason}
		return s.hold(tx, held)
	})
	return answer, err
}

// rejectionFor tells the sender whether to try again.
func rejectionFor(err error) *rejection {
	if no, ok := errors.AsType[*rejection](err); ok {
		return no
	}
	refusal, refused := errors.AsType[*channelbase.Refusal](err)
	switch {
	case errors.Is(err, channelbase.ErrNoColdSend):
		return reject(http.StatusConflict, string(ReasonNoColdSend), "%v", channelbase.ErrNoColdSend)
	case errors.Is(err, channelbase.ErrUnknownRoom):
		return reject(http.StatusConflict, "unknown_room", "the target's chat has never spoken, so its settings need isGroup")
	case !refused:
		return &rejection{http.StatusServiceUnavailable, "the webhook could not be stored", "unavailable", retryAfter}
	case refusal.Reason == channelbase.ReasonQueueFull:
		return &rejection{http.StatusTooManyRequests, "the target's chat has too many turns waiting", string(refusal.Reason), reconcileEvery}
	}
	return reject(http.StatusForbidden, string(refusal.Reason), "webhooks may not act in the target's chat")
}
