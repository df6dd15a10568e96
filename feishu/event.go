package feishu

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// The events that the adapter acts on.
const (
	eventMessage   = "im.message.receive_v1"
	eventClick     = "card.action.trigger"
	eventRemoved   = "im.chat.member.bot.deleted_v1"
	eventDisbanded = "im.chat.disbanded_v1"
)

// event is the envelope that everything from Feishu comes in.
type event struct {
	kind         string
	header, body gjson.Result
	size         int
}

func parseEvent(payload string) (event, error) {
	if len(payload) > webclient.MaxFrame {
		return event{}, errors.New("it is over the limit of 4 MiB")
	}
	if err := adapterkit.CheckObject(payload); err != nil {
		return event{}, err
	}
	e := event{header: gjson.Get(payload, "header"), body: gjson.Get(payload, "event"), size: len(payload)}
	e.kind = e.header.Get("event_type").Str
	return e, nil
}

func (e event) id() string { return e.header.Get("event_id").Str }

// timeOf reads a time since 1970 in whichever of seconds, milliseconds and
// microseconds it is, since Feishu uses all three. Anything else is the zero time.
func timeOf(digits string) time.Time {
	switch n, err := strconv.ParseInt(digits, 10, 64); {
	case err != nil || n <= 0:
		return time.Time{}
	case n < 1e11:
		return time.Unix(n, 0)
	case n < 1e14:
		return time.UnixMilli(n)
	default:
		return time.UnixMicro(n)
	}
}

// Ack is the reply that Feishu should get to an event.
type Ack struct {
	// Code is 200, or 500 if Feishu should deliver the event again.
	Code int
	// Data is the JSON that answers a click on a card, and is otherwise empty.
	Data  string
	taken bool
}

func ackTaken() Ack   { return Ack{Code: http.StatusOK, taken: true} }
func ackNotOurs() Ack { return Ack{Code: http.StatusOK} }
func ackFailed() Ack  { return Ack{Code: http.StatusInternalServerError} }

// Taken reports whether the event is now qtag's to answer for. It is false for
// a failure, for a kind that qtag has no use for, and for another's card.
func (a Ack) Taken() bool { return a.taken }

// payload is the ack as the long connection carries it.
func (a Ack) payload() string {
	data := "null"
	if a.Data != "" {
		data = `"` + base64.StdEncoding.EncodeToString([]byte(a.Data)) + `"`
	}
	return `{"code":` + strconv.Itoa(a.Code) + `,"headers":null,"data":` + data + `}`
}

// HandleEvent takes an event's JSON, whole and in the clear, from a host that
// owns the connection and vouches for it. It waits for the first [Adapter.Run]
// to start, and then returns within Feishu's three seconds. An event that is not
// qtag's is no error; it is just not taken.
func (a *Adapter) HandleEvent(ctx context.Context, payload []byte) (Ack, error) {
	e, err := parseEvent(string(payload))
	if err != nil {
		return ackFailed(), fmt.Errorf("feishu: bad event: %w", err)
	}
	return a.handle(ctx, e)
}

func (a *Adapter) handle(ctx context.Context, e event) (Ack, error) {
	in, err := a.runs.Await(ctx)
	if err != nil {
		return ackFailed(), fmt.Errorf("feishu: waiting for the adapter to run: %w", err)
	}
	type outcome struct {
		ack Ack
		err error
	}
	outcomes := make(chan outcome, 1)
	in.submit(e, func(ack Ack, err error) { outcomes <- outcome{ack, err} })
	select {
	case o := <-outcomes:
		return o.ack, o.err
	case <-ctx.Done():
		return ackFailed(), fmt.Errorf("feishu: storing an event: %w", ctx.Err())
	}
}
