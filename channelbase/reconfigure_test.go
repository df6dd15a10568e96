package channelbase

import (
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/router"
)

func TestASessionHearsOfEachChangeOfInstructionsOnce(t *testing.T) {
	var session router.Session
	for _, step := range [][2]string{
		{"", ""},
		{"Be brief.", "[qtag: instructions]\nBe brief."},
		{"Be brief.", ""},
		{"Be kind.", "[qtag: instructions]\nThese replace the instructions given earlier.\nBe kind."},
		{"", "[qtag: instructions]\nThe instructions given earlier no longer apply."},
		{"", ""},
	} {
		told := newBriefing(step[0], session)
		assert.Equal(t, step[1], told.text)
		session.Instructions = told.digest
	}
}

func TestFewerSlotsTakeNoneBack(t *testing.T) {
	s, turn := newSlots(2), &Turn{Origin: OriginMember}
	first, _ := s.take(turn)
	second, _ := s.take(turn)
	free := func() bool {
		_, free := s.take(turn)
		return free
	}
	s.resize(1)
	assert.False(t, free())
	first()
	assert.False(t, free())
	second()
	assert.True(t, free())
	s.resize(2)
	assert.True(t, free())
	assert.False(t, free())
}

func TestALowerPaceCountsTheSendsAlreadyMade(t *testing.T) {
	p := newPacer(SendRate{PerChatPerMinute: 5}, clockwork.NewFakeClock())
	for range 3 {
		require.True(t, p.wait(t.Context(), "a", false))
	}
	assert.Zero(t, p.chatDelay("a"))
	p.set(SendRate{PerChatPerMinute: 2})
	assert.Positive(t, p.chatDelay("a"))
	p.set(SendRate{})
	assert.Zero(t, p.chatDelay("a"))
}
