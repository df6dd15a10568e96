package dingtalk

import (
	"context"
	"fmt"
	"net/http"

	"qtag/channelbase"
)

// TopicMessages is the Stream topic on which a robot's messages arrive.
const TopicMessages = "/v1.0/im/bot/messages/get"

// Ack is the reply that DingTalk should get to a callback.
type Ack struct {
	// Code is 200 if qtag took the callback, 404 if the topic is not one of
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
	return encode(struct {
		Code    int     `json:"code"`
		Message string  `json:"message"`
		Headers headers `json:"headers"`
		Data    string  `json:"data"`
	}{a.Code, a.Message, headers{messageID, "application/json"}, a.Data})
}

// HandleCallback takes the topic and the data of a CALLBACK frame from a host
// that owns the socket. It is [Adapter.Parse] and then [Adapter.Deliver]. A
// topic that is not qtag's is no error; it is just not taken.
func (a *Adapter) HandleCallback(ctx context.Context, topic, data string) (Ack, error) {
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

func (a *Adapter) deliver(ctx context.Context, message channelbase.Inbound, size int) (Ack, error) {
	select {
	case <-a.started:
	case <-ctx.Done():
		return ackNotTaken(), fmt.Errorf("dingtalk: waiting for the adapter to run: %w", ctx.Err())
	}
	a.mu.Lock()
	intake := a.intake
	a.mu.Unlock()

	result := make(chan error, 1)
	intake.submit(message, size, func(err error) { result <- err })
	var err error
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
