// Package gatewaytest is the surroundings of a whole gateway under test: a fake
// DingTalk on loopback, a scripted agent in a child process, and settings that
// name both.
package gatewaytest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/dingtalk/dingtalktest"
)

const agentFlag = "-be-the-agent"

// Main runs the tests or, in a child that the gateway started, the agent.
func Main(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != agentFlag {
		m.Run()
		return
	}
	agent := &acptest.Agent{Script: script, Dir: os.Args[2], Model: "scripted"}
	_ = agent.Serve(context.Background(), os.Stdin, os.Stdout) // The gateway sees it stop.
}

// script obeys what follows "do:" in a prompt, and otherwise repeats the prompt.
func script(t *acptest.Turn) {
	t.Usage(400, 200)
	_, order, _ := strings.Cut(t.Prompt, "do:")
	order, _, _ = strings.Cut(order, "\n")
	switch verb, rest, _ := strings.Cut(order, " "); verb {
	case "shell":
		t.Say(fmt.Sprintf("ran: %v", t.Try(acptest.Shell(rest))))
	case "read":
		t.Say(fmt.Sprintf("read: %v", t.Try(acptest.Read(rest))))
	case "getenv":
		t.Say(fmt.Sprintf("value: (%s)", os.Getenv(rest)))
	case "remember":
		_, err := t.CallMCP("qtag", "remember", map[string]any{"fact": rest})
		t.Say(fmt.Sprintf("remembered: %v", err))
	case "session":
		t.Say(fmt.Sprintf("session: (%s)", t.Session))
	case "linger":
		t.Sleep(300 * time.Millisecond)
		t.Say("finished")
	default:
		t.Say(t.Prompt)
	}
}

// Object is a JSON object in the settings.
type Object = map[string]any

// Site is a home folder with a state, and a platform.
type Site struct {
	*dingtalktest.Platform
	Home, State string
	// Context ends if the test takes far too long.
	Context context.Context
	t       testing.TB
}

// New starts a platform.
func New(t testing.TB) *Site {
	t.Helper()
	platform, err := dingtalktest.Start(dingtalktest.Config{CallsPerSecond: -1})
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	home := t.TempDir()
	return &Site{platform, home, filepath.Join(home, "state"), ctx, t}
}

// Channel is the settings of an open channel on the platform, with more keys.
func (s *Site) Channel(more Object) Object {
	channel := Object{
		"type": "dingtalk", "clientId": s.ClientID, "clientSecret": s.ClientSecret, "apiHost": s.APIHost, "oapiHost": s.OAPIHost,
		"groupPolicy": "open", "senderPolicy": "open", "sessionScope": "thread", "progress": "off",
		"sendRate": Object{"perSecond": 0, "perChatPerMinute": 0},
	}
	maps.Copy(channel, more)
	return channel
}

// Write saves settings that use the scripted agent, and returns their path.
func (s *Site) Write(file Object) string {
	s.t.Helper()
	self, err := os.Executable()
	require.NoError(s.t, err)
	whole := Object{"agent": Object{"command": []string{self, agentFlag, s.t.TempDir()}, "env": Object{"GORACE": "atexit_sleep_ms=0"}}}
	maps.Copy(whole, file)
	data, err := json.MarshalIndent(whole, "", "  ")
	require.NoError(s.t, err)
	return s.File("etc/settings.json", string(data))
}

// File writes a file under Home, and returns its path.
func (s *Site) File(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Home, filepath.FromSlash(name))
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Tell says something, and returns once the gateway has stored it.
func (s *Site) Tell(message dingtalktest.Message) dingtalktest.Said {
	s.t.Helper()
	said, err := s.Say(message)
	require.NoError(s.t, err)
	_, err = s.WaitAck(s.Context, said.Frame)
	require.NoError(s.t, err)
	return said
}

// Hear waits for a post in a chat that holds some words, and returns its text.
func (s *Site) Hear(chat, words string) string {
	s.t.Helper()
	post, err := dingtalktest.Wait(s.Context, s.Platform, func(post dingtalktest.Post) bool {
		return post.Chat == chat && strings.Contains(post.Text, words)
	})
	require.NoError(s.t, err, "waiting for %q; posted: %v", words, dingtalktest.Seen[dingtalktest.Post](s.Platform))
	return post.Text
}

// Ask has Alice speak in a group, and is then Hear.
func (s *Site) Ask(group, text, words string) string {
	s.t.Helper()
	s.Tell(dingtalktest.Message{Group: group, Text: text})
	return s.Hear(group, words)
}
