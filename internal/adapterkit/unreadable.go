package adapterkit

import (
	"strings"

	"qtag/channelbase"
)

// UnreadableKind tells a sender that the adapter cannot read this kind of message.
func UnreadableKind(kind string) channelbase.Text {
	// The kind is quoted in the chat, so it is kept to a plain word.
	word := strings.Map(func(r rune) rune {
		if r == '_' || ('0' <= r && r <= '9') || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') {
			return r
		}
		return -1
	}, kind[:min(len(kind), 40)])
	return channelbase.Text{
		EN: "I cannot read this kind of message (%s). Please send it as text.",
		ZH: "我无法读取这种消息（%s），请改用文字发送。",
	}.With(word)
}
