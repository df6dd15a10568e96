package router_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/router"
	"qtag/store"
	"qtag/store/storetest"
)

func ExampleScope_Route() {
	from := router.Address{Channel: "team", Chat: "ops", Sender: "alice"}
	fmt.Println(router.ScopeUser.Route(from))
	fmt.Println(router.ScopeThread.Route(from))
	// Output:
	// team:alice:ops
	// team:ops
}

func TestScopes(t *testing.T) {
	for _, c := range []struct {
		scope                       router.Scope
		inChat, inThread            router.Key
		sharedDirect, sharedInGroup bool
	}{
		{router.ScopeUser, "c:alice:ops", "c:alice:ops", false, false},
		{router.ScopeThread, "c:ops", "c:t1", false, true},
		{router.ScopeChatThread, "c:ops", "c:ops:t1", false, true},
		{router.ScopeSingle, "c:__single__", "c:__single__", true, true},
	} {
		t.Run(string(c.scope), func(t *testing.T) {
			routes, err := router.New(t.Context(), storetest.Open(t), c.scope)
			require.NoError(t, err)
			assert.Equal(t, c.inChat, routes.Route(router.Address{Channel: "c", Chat: "ops", Sender: "alice"}))
			assert.Equal(t, c.inThread, routes.Route(router.Address{Channel: "c", Chat: "ops", Sender: "alice", Thread: "t1"}))
			assert.Equal(t, c.sharedDirect, routes.Scope().Shared(false))
			assert.Equal(t, c.sharedInGroup, routes.Scope().Shared(true))
		})
	}
}

func TestNewChecksTheScope(t *testing.T) {
	db := storetest.Open(t)
	routes, err := router.New(t.Context(), db, "")
	require.NoError(t, err)
	assert.Equal(t, router.ScopeUser, routes.Scope())
	_, err = router.New(t.Context(), db, "room")
	assert.ErrorContains(t, err, `"room"`)
}

func TestIDsAppearByteForByte(t *testing.T) {
	for id, want := range map[string]router.Key{
		"cidAb+/c==": "c:cidAb+/c==", "Ａ 群�": "c:Ａ 群�", "$:LWCP": "c:$%3ALWCP", "%3A": "c:%253A", "a\x00\xff": "c:a%00%FF",
	} {
		assert.Equal(t, want, router.ScopeThread.Route(router.Address{Channel: "c", Chat: id}))
	}
}

// A key that can be read back belongs to one address only.
func TestKeysNeverCollide(t *testing.T) {
	id := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", "A", ":", "%", "3A", "25", "群", "\x00", "\xe7"})), func(s []string) string {
		return strings.Join(s, "")
	})
	rapid.Check(t, func(t *rapid.T) {
		a := router.Address{Channel: id.Draw(t, "channel"), Chat: id.Draw(t, "chat"), Thread: "t" + id.Draw(t, "thread"), Sender: id.Draw(t, "sender")}
		for scope, want := range map[router.Scope][]string{
			router.ScopeUser: {a.Channel, a.Sender, a.Chat}, router.ScopeThread: {a.Channel, a.Thread},
			router.ScopeChatThread: {a.Channel, a.Chat, a.Thread}, router.ScopeSingle: {a.Channel, "__single__"},
		} {
			key := string(scope.Route(a))
			require.True(t, utf8.ValidString(key) && !strings.Contains(key, "\x00"), "%q cannot be stored as TEXT", key)
			var got []string
			for part := range strings.SplitSeq(key, ":") {
				part, err := url.PathUnescape(part)
				require.NoError(t, err)
				got = append(got, part)
			}
			require.Equal(t, want, got)
		}
	})
}

func TestRoutesSurviveReopening(t *testing.T) {
	state := storetest.New(t)
	db := state.Open()
	routes, err := router.New(t.Context(), db, router.ScopeThread)
	require.NoError(t, err)
	first, second := router.Session{ID: "s1", Cwd: "/工作 区"}, router.Session{ID: "s2", Cwd: "/w", Primed: true}
	for _, change := range []func(*store.Tx) error{
		func(tx *store.Tx) error { return routes.Bind(tx, "c:a", first) },
		func(tx *store.Tx) error { return routes.Bind(tx, "c:A", first) },
		func(tx *store.Tx) error { return routes.Bind(tx, "c:A", second) },
		func(tx *store.Tx) error { return routes.Bind(tx, "c:cleared", first) },
		func(tx *store.Tx) error { return routes.Unbind(tx, "c:cleared") },
		func(tx *store.Tx) error { return routes.Unbind(tx, "c:unknown") },
	} {
		require.NoError(t, db.Write(t.Context(), change))
	}
	require.NoError(t, db.Close())

	routes, err = router.New(t.Context(), state.Open(), router.ScopeThread)
	require.NoError(t, err)
	for route, want := range map[router.Key]router.Session{"c:a": first, "c:A": second, "c:cleared": {}, "c:unknown": {}} {
		got, err := routes.Session(t.Context(), route)
		require.NoError(t, err)
		assert.Equal(t, want, got, route)
	}
}
