package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// The Stream topics, both of type CALLBACK, that a robot subscribes to.
const (
	TopicMessages = "/v1.0/im/bot/messages/get"
	TopicClicks   = "/v1.0/card/instances/callback"
)

// Ack is the reply that DingTalk should get to a callback.
type Ack struct {
	// Code is 200 if qtag took the callback, 404 if the topic or the card is not
	// qtag's, and 500 if it failed.
	Code    int
	Message string
	// Data is JSON.
	Data string
}

const noResponse = `{"response":null}`

func ackTaken() Ack    { return Ack{http.StatusOK, "OK", noResponse} }
func ackNotOurs() Ack  { return Ack{http.StatusNotFound, "unknown topic", noResponse} }
func ackNotTaken() Ack { return Ack{http.StatusInternalServerError, "not handled", noResponse} }

// Taken reports whether the callback is now qtag's to answer for: it is stored,
// or was seen before, or was refused for a recorded reason.
func (a Ack) Taken() bool { return a.Code == http.StatusOK }

// Frame encodes the ack for the frame that had this messageId header.
func (a Ack) Frame(messageID string) []byte {
	type headers struct {
		MessageID   string `json:"messageId"`
		ContentType string `json:"contentType"`
	}
	return adapterkit.Encode(struct {
		Code    int     `json:"code"`
		Message string  `json:"message"`
		Headers headers `json:"headers"`
		Data    string  `json:"data"`
	}{a.Code, a.Message, headers{messageID, "application/json"}, a.Data})
}

// HandleCallback takes the topic and the data of a CALLBACK frame from a host
// that owns the socket. For a message it is [Adapter.Parse] and then
// [Adapter.Deliver]. For a click it returns in time for DingTalk's 2 seconds. A
// topic or a card that is not qtag's is no error; it is just not taken.
func (a *Adapter) HandleCallback(ctx context.Context, topic, data string) (Ack, error) {
	if topic == TopicClicks {
		return a.handleClick(ctx, data)
	}
	if topic != TopicMessages {
		return ackNotOurs(), nil
	}
	message, err := a.Parse(data)
	if err != nil {
		return ackNotTaken(), err
	}
	return a.deliver(ctx, message, len(data))
}

// Deliver hands qtag a parsed message, and returns once it is stored. It waits
// for the first [Adapter.Run] to start. If ctx ends while the store is failing,
// the message is not reported as taken, but the adapter still keeps trying.
func (a *Adapter) Deliver(ctx context.Context, message channelbase.Inbound) (Ack, error) {
	return a.deliver(ctx, message, len(message.Text))
}

func (a *Adapter) awaitIntake(ctx context.Context) (*intake, error) {
	intake, err := a.runs.Await(ctx)
	if err != nil {
		return nil, fmt.Errorf("dingtalk: waiting for the adapter to run: %w", err)
	}
	return intake, nil
}

func (a *Adapter) handleClick(ctx context.Context, data string) (Ack, error) {
	if _, err := parseClick(data); errors.Is(err, errForeignCard) {
		return ackNotOurs(), nil // The host's own cards do not wait for qtag to run.
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer a.config.Clock.AfterFunc(clickWait, cancel).Stop()
	intake, err := a.awaitIntake(ctx)
	if err != nil {
		return ackNotTaken(), err
	}
	type answer struct {
		ack Ack
		err error
	}
	answers := make(chan answer, 1)
	a.takeClick(intake, data, func(ack Ack, err error) { answers <- answer{ack, err} })
	select {
	case got := <-answers:
		return got.ack, got.err
	case <-ctx.Done():
		return ackNotTaken(), fmt.Errorf("dingtalk: the click is not stored yet: %w", ctx.Err())
	}
}

func (a *Adapter) deliver(ctx context.Context, message channelbase.Inbound, size int) (Ack, error) {
	intake, err := a.awaitIntake(ctx)
	if err != nil {
		return ackNotTaken(), err
	}
	result := make(chan error, 1)
	intake.submit(message, size, func(err error) { result <- err })
	select {
	case err = <-result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return ackNotTaken(), fmt.Errorf("dingtalk: storing a message: %w", err)
	}
	return ackTaken(), nil
}
