package channelbase_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase/channeltest"
)

var ops = channeltest.Group("cidOps+/==")

func TestAMessageIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := channeltest.Start(t, nil)
		assert.Equal(t, "[Alice] (id: alice) hello", h.Ask(ops, "alice", "hello"))
	})
}
