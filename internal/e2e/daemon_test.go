//go:build linux

package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/internal/qwentest"
)

func TestADaemonsTurnOutlivesAKill(t *testing.T) {
	const group, token = "cidTeam", "daemon-token-0123"
	qwentest.Command(t)
	s, replies, asked := newSite(t), make(chan qwentest.Reply, 2), make(chan struct{}, 16)
	model := qwentest.NewModel(t, func(qwentest.Request) qwentest.Reply {
		asked <- struct{}{}
		select {
		case reply := <-replies:
			return reply
		case <-t.Context().Done():
			return qwentest.Reply{}
		}
	})
	workspace, tools := t.TempDir(), qwentest.FreeAddress(t)
	use := func(url string) {
		s.configure(object{
			"agent":    object{"daemon": object{"url": url, "token": token, "tools": object{"address": tools}}},
			"channels": object{"dingtalk": s.Channel(object{"cwd": workspace})},
		})
	}
	use("http://" + qwentest.FreeAddress(t)) // The daemon picks its port when it starts.
	setup := report[struct {
		Daemons []struct{ Environment map[string]string }
	}](s, "init", "--daemon", "--config", s.settings)
	daemon := model.Serve(t, s.Home, token, setup.Daemons[0].Environment)
	use(daemon.URL)
	_, err := s.operate("doctor", "--config", s.settings) // Its session finds no tools, which must not last.
	require.NoError(t, err)
	remember := func(fact string) {
		replies <- qwentest.Use("mcp__qtag__remember", object{"fact": fact})
		replies <- qwentest.Say("Noted: " + fact)
		s.Ask(group, "note that", "Noted: "+fact)
		<-asked
		<-asked
		kept, err := s.operate("memory", "dingtalk", group)
		require.NoError(t, err)
		assert.Contains(t, kept, fact, model.Requests()[len(model.Requests())-1].Last().Text)
	}
	qtag := s.run()
	remember("We ship on Fridays.")

	s.Tell(dingtalktest.Message{Group: group, Text: "take your time"})
	<-asked
	require.True(t, qtag.Kill())
	replies <- qwentest.Say("Finished ", "meanwhile.")
	daemon.AwaitEnd(workspace, "take your time")
	qtag = s.run()
	s.Hear(group, "Finished meanwhile.")

	remember("Alice is on call.") // The daemon finds the tools again.
	qtag.Stop()
	var posted []string
	for _, post := range s.posts(group) {
		if !strings.HasPrefix(post.Text, "Remembered") {
			posted = append(posted, post.Text)
		}
	}
	assert.Equal(t, []string{"Noted: We ship on Fridays.", "Finished meanwhile.", "Noted: Alice is on call."}, posted)
	assert.Len(t, model.Requests(), 5, "nothing ran again")
	assert.NotContains(t, qtag.Log(), token)
}
