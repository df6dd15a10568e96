//go:build unix

package replicas

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/internal/e2e"
)

type object = map[string]any

// redeliverAfter is how long the platform waits for an ack.
const redeliverAfter = 2 * time.Second

// cluster is replicas with a home folder each, as on machines of their own.
type cluster struct {
	*witness
	t                    testing.TB
	platform             *dingtalktest.Platform
	url, state, settings string
	replicas             map[string]*e2e.Process
	tasks                atomic.Int64
}

// newCluster adds keys to the channel's settings.
func newCluster(t testing.TB, url string, more object) *cluster {
	platform, err := dingtalktest.Start(dingtalktest.Config{CallsPerSecond: -1})
	require.NoError(t, err)
	c := &cluster{witness: newWitness(), t: t, platform: platform, url: url, replicas: map[string]*e2e.Process{}}
	server := httptest.NewServer(c.handler())
	var following sync.WaitGroup
	following.Go(func() { c.follow(t.Context(), platform) })
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		platform.Close()
		following.Wait()
	})
	self, err := os.Executable()
	require.NoError(t, err)
	channel := object{
		"type": "dingtalk", "clientId": platform.ClientID, "clientSecret": platform.ClientSecret, "apiHost": platform.APIHost, "oapiHost": platform.OAPIHost,
		"groupPolicy": "open", "senderPolicy": "open", "sessionScope": "thread", "progress": "off",
		"sendRate": object{"perSecond": 0, "perChatPerMinute": 0},
		"approval": object{"rules": []object{{"command": "deploy *", "action": "allow"}}},
	}
	maps.Copy(channel, more)
	data, err := json.Marshal(object{
		"store": object{"url": "$DATABASE_URL"}, "channels": object{"eng": channel}, "memory": object{"distillEvery": 0},
		"admin": object{"listen": "127.0.0.1:0", "token": "5f1d0c7e9b3a48d2a6c4e8f07b19d35c"},
		"agent": object{"command": []string{self, agentFlag}, "env": object{"REPLICA": "$REPLICA", "WITNESS": server.URL, "GORACE": "atexit_sleep_ms=0"}},
	})
	require.NoError(t, err)
	volume := t.TempDir()
	c.state, c.settings = filepath.Join(volume, "state"), filepath.Join(volume, "settings.json")
	require.NoError(t, os.WriteFile(c.settings, data, 0o600))
	return c
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), e2e.Patience)
	defer cancel()
	require.True(c.t, c.until(ctx, holds), "waiting for %s", what)
}

func (c *cluster) command(args ...string) *exec.Cmd {
	cmd := e2e.Command(c.t, c.t.TempDir(), append(args, "--state", c.state)...)
	cmd.Env = append(cmd.Env, "DATABASE_URL="+c.url)
	return cmd
}

// qtag runs a command, and reads its JSON into out.
func (c *cluster) qtag(out any, args ...string) {
	c.t.Helper()
	output, err := c.command(append(args, "--json")...).CombinedOutput()
	require.NoError(c.t, err, "%s", output)
	require.NoError(c.t, json.Unmarshal(output, out), "%s", output)
}

// start starts replicas together, and returns when they are all connected.
func (c *cluster) start(names ...string) {
	c.t.Helper()
	want := len(names)
	c.look(func() { want += c.sockets })
	for _, name := range names {
		cmd := c.command("run", "--config", c.settings)
		cmd.Env = append(cmd.Env, "REPLICA="+name)
		c.replicas[name] = e2e.Start(c.t, cmd)
	}
	c.await("the replicas to connect", func() bool { return c.sockets >= want })
}

func (c *cluster) health(name string) (status int, body string) {
	c.t.Helper()
	url := regexp.MustCompile(`http://\S+`).FindString(c.replicas[name].AwaitLog("the admin server is listening"))
	response, err := http.Get(url + "healthz")
	require.NoError(c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(data)
}

func (c *cluster) newTask() string { return fmt.Sprint("task-", c.tasks.Add(1)) }

// say delivers a new task again and again, as the platform does, until it is acknowledged.
func (c *cluster) say(room, steps string) (task string) {
	task = c.newTask()
	c.deliver(room, task, steps)
	return task
}

func (c *cluster) deliver(room, task, steps string) {
	acked := make(chan struct{})
	c.look(func() { c.acked[task] = acked })
	for {
		_, _ = c.platform.Say(dingtalktest.Message{ID: task, Group: room, Text: task + " " + steps + ";"}) // a socket may just have gone
		select {
		case <-acked:
			return
		case <-c.t.Context().Done():
			return
		case <-time.After(redeliverAfter):
		}
	}
}

// hear returns the first post about a task.
func (c *cluster) hear(task string) (text string) {
	c.t.Helper()
	c.await("word of "+task, func() bool { return len(c.told[task]) > 0 })
	c.look(func() { text = c.told[task][0] })
	return text
}

// answerer returns the replica that answered a task.
func (c *cluster) answerer(task string) string {
	c.t.Helper()
	text := c.hear(task)
	require.Regexp(c.t, answerPattern, text)
	return answerPattern.FindStringSubmatch(text)[2]
}

// roomOf finds a new room that a replica owns.
func (c *cluster) roomOf(name string) string {
	for {
		if room := fmt.Sprint("own", c.tasks.Load()); c.answerer(c.say(room, "")) == name {
			return room
		}
	}
}

// stall returns a task whose first run is waiting in a room.
func (c *cluster) stall(room, steps string) (task string) {
	task = c.say(room, steps)
	c.await(task+" to stall", func() bool { return c.stalled[task] != "" })
	return task
}

// settle waits for word of every task so far.
func (c *cluster) settle() {
	c.t.Helper()
	for task := range c.tasks.Load() {
		c.hear(fmt.Sprint("task-", task+1))
	}
}
