package dingtalk

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// The types of frame.
const (
	frameSystem   = "SYSTEM"
	frameCallback = "CALLBACK"
)

// frame is one message from the Stream server.
type frame struct {
	kind, topic, id string
	// data is JSON, which on the wire is inside a string.
	data string
}

// readFrame takes what it can, even from a frame that is cut short.
func readFrame(raw string) frame {
	var f frame
	for key, value := range gjson.Parse(raw).ForEach {
		switch key.Str {
		case "type":
			f.kind = value.Str
		case "headers":
			f.topic, f.id = value.Get("topic").Str, value.Get("messageId").String()
		case "data":
			f.data = value.String()
		}
	}
	return f
}

func parseFrame(raw string) (frame, error) {
	if err := adapterkit.CheckObject(raw); err != nil {
		return frame{}, err
	}
	f := readFrame(raw)
	if f.kind == "" {
		return f, errors.New("it has no type")
	}
	return f, nil
}

func (l *link) onFrame(raw string) {
	f, err := parseFrame(raw)
	switch {
	case err != nil:
		l.logger.Error("ignored a malformed DingTalk frame", "bytes", len(raw), "error", err)
	case f.kind == frameSystem:
		l.onSystem(f)
	case f.kind == frameCallback && f.topic == TopicMessages:
		l.onMessage(f, len(raw))
	case f.kind == frameCallback && f.topic == TopicClicks:
		l.onClick(f)
	default:
		l.logger.Warn("ignored a DingTalk frame of an unknown type or topic", "type", adapterkit.Excerpt(f.kind), "topic", adapterkit.Excerpt(f.topic))
		l.ack(f.id, ackNotOurs())
	}
}

func (l *link) onSystem(f frame) {
	switch f.topic {
	case "ping":
		l.ack(f.id, Ack{Code: http.StatusOK, Message: "OK", Data: f.data})
	case "disconnect":
		l.logger.Debug("DingTalk asked for a new socket", "reason", adapterkit.Excerpt(gjson.Get(f.data, "reason").Str))
		l.recall()
	}
}

func (l *link) onMessage(f frame, size int) {
	message, err := l.adapter.Parse(f.data)
	if err != nil {
		l.logger.Error("ignored a malformed DingTalk message", "frame", adapterkit.Excerpt(f.id), "error", err)
		l.ack(f.id, ackNotTaken())
		return
	}
	l.accept(f.id, message, size+len(f.data))
}

func (l *link) onClick(f frame) {
	l.holds.Add(1)
	l.adapter.takeClick(l.intake, f.data, func(ack Ack, err error) {
		defer l.release()
		if err != nil {
			l.logger.Error("a click on a DingTalk card was not taken", "frame", adapterkit.Excerpt(f.id), "error", err)
		}
		l.ack(f.id, ack)
	})
}

// onOversized tells the sender, if the start of the frame says who that is.
func (l *link) onOversized(start []byte, size int64) {
	const enough = 64 << 10
	// The cut is almost surely inside the data, whose string must end to be read.
	f := readFrame(strings.TrimRight(string(start[:enough]), `\`) + `"`)
	message, found := l.adapter.parseOversized(f.data)
	l.logger.Error("dropped a DingTalk frame that is over the limit of 4 MiB",
		"bytes", size, "limit", webclient.MaxFrame, "chat", message.Chat.ID, "message", message.ID)
	if found && cmp.Or(f.topic, TopicMessages) == TopicMessages {
		l.accept(f.id, message, 2*enough)
	}
}

// accept acknowledges the frame once its message is stored. A failure gets no
// ack at all, since silence is what makes DingTalk try again, if anything does.
func (l *link) accept(frameID string, message channelbase.Inbound, size int) {
	l.holds.Add(1)
	late := l.intake.Running.Err() != nil
	l.intake.submit(message, size, func(err error) {
		defer l.release()
		if late { // a busy socket would always owe an ack; its messages are stored all the same
			defer l.dismiss()
		}
		if err == nil {
			l.ack(frameID, ackTaken())
		}
	})
}
