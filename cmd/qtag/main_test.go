package main

import (
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
	"qtag/gateway/admin"
	"qtag/internal/gatewaytest"
)

type (
	object  = gatewaytest.Object
	message = dingtalktest.Message
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// operator types commands about one site.
type operator struct {
	*gatewaytest.Site
	t      *testing.T
	config string
	stop   func()
}

func newOperator(t *testing.T, keys object) *operator {
	site := gatewaytest.New(t)
	t.Setenv("HOME", site.Home)
	return &operator{Site: site, t: t, config: site.Write(object{"channels": object{"eng": site.Channel(keys)}})}
}

func (o *operator) start() *operator {
	o.t.Helper()
	sockets := len(dingtalktest.Seen[dingtalktest.Connected](o.Platform))
	ctx, cancel := context.WithCancel(o.Context)
	ended := make(chan int, 1)
	go func() {
		defer cancel()
		ended <- execute(ctx, []string{"run", "--config", o.config, "--state", o.State}, nil, io.Discard, o.t.Output())
	}()
	o.stop = sync.OnceFunc(func() {
		cancel()
		assert.Zero(o.t, <-ended)
	})
	o.t.Cleanup(o.stop)
	require.NoError(o.t, o.WaitConnected(ctx, sockets+1))
	return o
}

// bothWays checks something with the gateway running, and again with it stopped.
func (o *operator) bothWays(check func()) {
	check()
	o.stop()
	check()
}

func (o *operator) try(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = execute(o.Context, append(args, "--state", o.State), strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), status
}

func (o *operator) qtag(args ...string) string {
	o.t.Helper()
	stdout, stderr, status := o.try(args...)
	require.Zero(o.t, status, stderr)
	return stdout
}

func (o *operator) refused(args ...string) string {
	o.t.Helper()
	stdout, stderr, status := o.try(args...)
	require.Equal(o.t, 1, status, stdout)
	return stderr
}

func decoded[T any](o *operator, args ...string) (value T) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.qtag(append(args, "--json")...)), &value))
	return value
}

func TestNoCommandButRunCreatesState(t *testing.T) {
	o := newOperator(t, object{"groupPolcy": "open"})
	for _, args := range [][]string{{"status"}, {"rooms"}, {"why", "x"}, {"pairing", "list"}, {"pairing", "approve", "X"}, {"approvals"}} {
		assert.Contains(t, o.refused(args...), "qtag has no state there", args)
	}
	assert.Regexp(t, `line \d+: channels.eng.groupPolcy: unknown key`, o.refused("run", "--config", o.config))
	assert.Contains(t, o.refused("run"), "settings.json")
	assert.NoDirExists(t, o.State)
}

func TestUsageMistakes(t *testing.T) {
	o := newOperator(t, nil)
	assert.Contains(t, o.refused("why"), "usage: qtag why [channel] <room|message>")
	assert.Contains(t, o.refused("pairing", "aprove", "X"), `unknown command "aprove"`)
	assert.Contains(t, o.refused("budget", "top-up", "5", "--room", ""), "--room is empty")
	o.State = ""
	assert.Contains(t, o.refused("status"), "--state is empty")
}

func TestStatus(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Ask("a", "hello", "hello")
	assert.Regexp(t, `(?s)^Running since.*eng +up +1 .*/5000.*eng +ready +1 +0`, o.qtag("status"))
	o.stop()
	status := decoded[admin.Status](o, "status")
	assert.False(t, status.Running)
	assert.Equal(t, []channelbase.Status{{Channel: "eng", Link: channelbase.LinkStopped, Rooms: 1, Calls: 1}}, status.Channels)
}

func TestRoomsAndWhy(t *testing.T) {
	o := newOperator(t, object{"groupPolicy": "allowlist", "groups": object{"cidA/+==": object{}}}).start()
	o.Ask("cidA/+==", "hello", "hello")
	said := o.Tell(message{Group: "cidB", Title: "值班 Ops", Nick: "Alice\x1b[2J\u009b\u202e", Text: "anyone?"})
	o.bothWays(func() {
		assert.Regexp(t, `eng +cidB +group .* not_allowlisted +值班 Ops`, o.qtag("rooms"))
		assert.Len(t, decoded[[]channelbase.RoomRecord](o, "rooms", "eng"), 2)
		for _, name := range []string{"cidB", "eng/cidB", "值班 ops", said.ID} {
			assert.Contains(t, o.qtag("why", name), "the group's id is not a key of groups", name)
		}
		assert.NotRegexp(t, "[\x1b\u009b\u202e]", o.qtag("why", "cidB")+o.qtag("why", "cidB", "--json"))
		turn := decoded[admin.Explanation](o, "why", "eng", "cidA/+==").Turns[0]
		assert.Regexp(t, turn.ID.String()+` .* answered`, o.qtag("why", turn.ID.String()))
		assert.Contains(t, o.refused("why", "nothing"), "no room or message is known")
		assert.Contains(t, o.refused("rooms", "ops"), `those known are ["eng"]`)
	})
	assert.Contains(t, o.qtag("why", "cidB"), "The gateway is not running.")
}

func TestPairing(t *testing.T) {
	o := newOperator(t, object{"senderPolicy": "pairing"}).start()
	codes := map[string]string{}
	o.Tell(message{Sender: "alice", Text: "hello"})
	o.Tell(message{Sender: "bob", Text: "hello"})
	for _, pairing := range decoded[[]channelbase.Pairing](o, "pairing", "list", "eng") {
		codes[pairing.ID] = pairing.Code
	}
	assert.Contains(t, o.qtag("pairing", "approve", strings.ToLower(codes["alice"])), "Paired the user alice")
	o.Tell(message{Sender: "alice", Text: "first"})
	o.Hear(dingtalktest.DirectChat("alice"), "first")

	o.stop()
	o.qtag("pairing", "approve", "eng", codes["bob"])
	o.qtag("pairing", "revoke", "eng", "alice")
	assert.Contains(t, o.refused("pairing", "approve", codes["bob"]), "wrong, used")

	o.start()
	o.Tell(message{Sender: "bob", Text: "second"})
	o.Hear(dingtalktest.DirectChat("bob"), "second")
	assert.Contains(t, o.qtag("why", o.Tell(message{Sender: "alice", Text: "third"}).ID), "pairing_required")
}

func TestLocalOnlyApprovals(t *testing.T) {
	o := newOperator(t, object{"approval": object{"policy": "local-only"}}).start()
	for group, vote := range map[string]string{"true": "approve", "false": "deny"} {
		id := regexp.MustCompile(`A\d+`).FindString(o.Ask(group, "do:shell make deploy", "make deploy"))
		assert.Regexp(t, `(?s)^`+id+` in eng/`+group+`.*make deploy`, o.qtag("approvals"))
		o.qtag(vote, strings.ToLower(id))
		o.Hear(group, "ran: "+group)
		assert.Contains(t, o.refused("approve", id), id)
	}
	o.bothWays(func() {
		assert.Equal(t, "[]\n", o.qtag("approvals", "--json"))
		assert.Contains(t, o.refused("deny", "A99"), "there is no request A99")
	})
}

func TestCommandsAtOnceTakeTurnsWithTheState(t *testing.T) {
	o := newOperator(t, nil).start()
	o.stop()
	var commands sync.WaitGroup
	for range 4 {
		commands.Go(func() {
			_, stderr, status := o.try("status")
			assert.Zero(t, status, stderr)
		})
	}
	commands.Wait()
}

func TestTablesLineUpWithChinese(t *testing.T) {
	var out strings.Builder
	s := newScreen(&out)
	table(s, []string{"值班群", "a\tb\n"}, "", "NAME\tN", func(name string) []any { return []any{name, 1} })
	require.NoError(t, s.flush())
	assert.Equal(t, "NAME            N\n值班群          1\na\\u0009b\\u000a  1\n", out.String())
}

func TestJSONIsHarmlessAndExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		want, got, s := rapid.String().Draw(t, "text")+"\u009b\u202e", "", newScreen(&out)
		s.json(want, "")
		require.NoError(t, s.flush())
		require.NoError(t, json.Unmarshal([]byte(out.String()), &got))
		assert.Equal(t, want, got)
		assert.NotRegexp(t, `[\p{Cc}\x{202e}]`, strings.TrimSuffix(out.String(), "\n"))
	})
}
