package channelbase_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/store"
	"qtag/store/storetest"
)

func TestASearchOfRoomsIsAPageOfThoseThatMatch(t *testing.T) {
	db := storetest.Open(t)
	records, err := channelbase.OpenRecords(t.Context(), db, nil)
	require.NoError(t, err)
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) (err error) {
		for n := 0; n < 150 && err == nil; n++ {
			err = tx.Do(`INSERT INTO qtag_rooms (channel, chat, kind, title, peer, active_at, refusal) VALUES ($1, $2, 'group', $3, '', $4, $5)`,
				[]string{"a", "b"}[n%2], fmt.Sprint("c", n), fmt.Sprint("Équipe ", n), 1+n*37%150, []string{"", "", "empty"}[n%3])
		}
		return err
	}))
	all, err := records.Rooms(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, all, 150)

	rapid.Check(t, func(rt *rapid.T) {
		filter := channelbase.RoomFilter{
			Channel: rapid.SampledFrom([]string{"", "a"}).Draw(rt, "channel"), Troubled: rapid.Bool().Draw(rt, "troubled"),
			Text:   rapid.SampledFrom([]string{"", "ÉQUIPE", " équipe 1", "équipe 12", "%", "C7"}).Draw(rt, "text"),
			Offset: rapid.IntRange(0, 20).Draw(rt, "offset"), Limit: rapid.IntRange(1, 200).Draw(rt, "limit"),
		}
		want := slices.DeleteFunc(slices.Clone(all), func(room channelbase.RoomRecord) bool {
			return !strings.HasPrefix(room.Channel, filter.Channel) || filter.Troubled && room.Refusal == "" ||
				!strings.Contains(strings.ToLower(room.Title+"|"+string(room.ID)), strings.ToLower(strings.TrimSpace(filter.Text)))
		})
		want = want[min(filter.Offset, len(want)):]
		got, err := records.SearchRooms(t.Context(), filter)
		require.NoError(rt, err)
		assert.True(rt, slices.Equal(want[:min(filter.Limit, len(want))], got), "%v", got)
	})
}
