package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

const defaultWebhookPrompt = "An outside system reports the event below. Tell this chat briefly what happened and whether anyone needs to act."

// Webhooks returns the handler of POST /channels/{channel}/webhooks/{source}. It
// takes Qwen Code's secret header and body, or GitHub's signature and its own
// body, and answers 202 once the turn is stored. Timeouts are the server's to set.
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
	no := s.rejectionFor(err)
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
	if d.key != "" {
		turn.Key = "webhook:" + room.Channel + "/" + name + "/" + d.key
	}
	answer, err := s.queue(r.Context(), channel, turn)
	if refusal, refused := errors.AsType[*channelbase.Refusal](err); refused {
		room.Chat = turn.Chat
		event := channelbase.Event{Kind: EventWebhookRefused, Room: room, Member: turn.Creator, Reason: refusal.Reason, Detail: name}
		err = errors.Join(err, s.db.Write(r.Context(), func(tx *store.Tx) error { return s.emit(tx, event) }))
	}
	return answer, err
}

// queue stores a webhook's turn. A repeat is accepted whatever has changed since.
func (s *Scheduler) queue(ctx context.Context, channel *channelbase.ChannelBase, turn channelbase.ProactiveTurn) (receipt, error) {
	if turn.Key != "" {
		earlier, err := channel.Records().Find(ctx, turn.Key)
		if err != nil {
			return receipt{}, err
		}
		if len(earlier) > 0 {
			return receipt{Accepted: true, Turn: earlier[0].ID.String(), Repeat: true}, nil
		}
	}
	if err := channel.CheckProactive(ctx, turn); err != nil {
		return receipt{}, err
	}
	var id channelbase.TurnID
	err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		current, _ := s.channels.get(channel.Name()) // a reload may have come between
		id, err = current.Enqueue(tx, turn)
		return err
	})
	return receipt{Accepted: true, Turn: id.String()}, err
}

// rejectionFor tells the sender whether to try again.
func (s *Scheduler) rejectionFor(err error) *rejection {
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
	case lasting(refusal.Reason):
		return reject(http.StatusForbidden, string(refusal.Reason), "webhooks may not act in the target's chat")
	case refusal.Reason == channelbase.ReasonQueueFull:
		return &rejection{http.StatusTooManyRequests, "the target's chat has too many turns waiting", string(refusal.Reason), reconcileEvery}
	}
	return &rejection{http.StatusServiceUnavailable, "the target's chat takes no turns for now", string(refusal.Reason),
		max(s.config.Clock.Until(refusal.Until), reconcileEvery)}
}
