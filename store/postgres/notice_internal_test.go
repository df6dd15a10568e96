package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/store"
)

func FuzzNotice(f *testing.F) {
	f.Add("channel eng", `{"chat":"it's"}`)
	f.Add("", "\x00\\")
	f.Fuzz(func(t *testing.T, topic, detail string) {
		decodeNotice(topic + detail) // anyone can notify
		sent := store.Notice{Topic: topic, Detail: detail}
		payload := encodeNotice("ORIGIN", sent)
		assert.Regexp(t, `^[A-Za-z0-9+/= ]+$`, payload)
		if payload == "ORIGIN" {
			sent = store.Notice{}
		}
		origin, heard := decodeNotice(payload)
		assert.Equal(t, "ORIGIN", origin)
		assert.Equal(t, sent, heard)
	})
}
