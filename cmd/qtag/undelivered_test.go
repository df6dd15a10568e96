package main

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/store/sqlite"
)

func TestAMessageResentWhileStoppedGoesOutAtTheNextStart(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Ask("a", "hello", "hello")
	o.stop()
	db, err := sqlite.Open(o.Context, o.State)
	require.NoError(t, err)
	_, err = db.Exec(o.Context, `INSERT INTO qtag_outbox (channel, chat, priority, turn, purpose, post, created_at, failed_at, last_error, body)
		VALUES ('eng', 'a', 1, 1, 'answer', 'p', 1, 1, 'refused', '{"text": "first"}'), ('eng', 'a', 1, 1, 'answer', 'q', 1, 1, 'refused', '{"text": "second"}')`)
	require.NoError(t, err)
	require.NoError(t, db.Close())

	assert.Regexp(t, `(?s)refused +second\n.*add --before`, o.qtag("undelivered", "--limit", "1"))
	id := strconv.FormatInt(decoded[[]channelbase.Undelivered](o, "undelivered", "eng", "a")[0].ID, 10)
	assert.Contains(t, o.qtag("resend", id), "is queued")
	assert.Contains(t, o.refused("resend", id), "no undelivered message has the id")
	assert.Contains(t, o.refused("resend", "T1"), "is not a number")
	assert.Len(t, decoded[[]channelbase.Undelivered](o, "undelivered", "--before", id), 1)
	assert.Contains(t, o.qtag("audit"), "delivery.resent")
	o.start().Hear("a", "second")
}
