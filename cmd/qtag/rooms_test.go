package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/governor"
)

func TestLongListsComeInPages(t *testing.T) {
	o := newOperator(t, nil).start()
	for _, room := range []string{"a", "b", "c"} {
		o.Ask(room, "hello", "hello")
	}
	for _, command := range [][]string{{"rooms"}, {"budget", "spend"}, {"budget", "--by", "room"}} {
		assert.Contains(t, o.qtag(append(command, "--limit", "2")...), "add --offset 2")
		assert.NotContains(t, o.qtag(append(command, "--limit", "2", "--offset", "2")...), "--offset")
	}
	assert.Len(t, decoded[[]governor.SpendRow](o, "budget", "spend", "--offset", "1"), 2)
	assert.Len(t, decoded[[]channelbase.RoomRecord](o, "rooms", "--search", "Ｂ"), 1)
}

func TestAGroupsTitleCannotStandInForATurn(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Tell(message{Group: "a", Text: "hello"})
	o.Tell(message{Group: "b", Title: "T1", Text: "hello"})
	o.Tell(message{Group: "c", Title: "1", Text: "hello"})
	for about, room := range map[string]channelbase.ChatID{"T1": "a", "1": "c"} {
		assert.Equal(t, room, decoded[admin.Explanation](o, "why", about).Rooms[0].ID, about)
	}
}
