//go:build linux

package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"qtag/dingtalk/dingtalktest"
	"qtag/internal/e2e"
)

var (
	rounds = flag.Int("rounds", 20, "how many times to kill qtag")
	seed   = flag.Uint64("seed", 1, "the seed of the first 20 rounds; each further 20 take the next")
)

const (
	roundsPerState = 20
	chaosRooms     = 8
	// maxSkew keeps every jump within the day for which a send is retried.
	maxSkew = 11 * time.Hour
)

// The seed fixes what is said and done, and the pauses between. Where a kill
// lands also depends on the machine, and the promises hold wherever that is.
func TestKillsLoseAndRepeatNothing(t *testing.T) {
	tally := map[string]int{}
	for done, seed := 0, *seed; done < *rounds; done, seed = done+roundsPerState, seed+1 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newChaos(t, seed, tally)
			for range min(roundsPerState, *rounds-done) {
				c.round()
			}
			c.settle()
			c.check()
		})
	}
	t.Log(tally)
}

// chaos is one state folder, and all that befalls it.
type chaos struct {
	*site
	random *rand.Rand
	tally  map[string]int
	tasks  []task

	qtag *e2e.Process
	// offsets sets the clock of qtag. It is nil while that is the real binary.
	offsets io.Writer
}

// task is a message. Its name is its id, and is in all that comes of it.
type task struct {
	name, verb string
	dingtalktest.Message
}

func newChaos(t *testing.T, seed uint64, tally map[string]int) *chaos {
	c := &chaos{site: newSite(t), random: rand.New(rand.NewPCG(seed, 0)), tally: tally}
	c.configure(object{
		"timezone": "UTC", "memory": object{"distillEvery": 0},
		"budget": object{"limit": 1e9, "unit": "tokens", "windowMs": (10 * 365 * 24 * time.Hour).Milliseconds()},
		"channels": object{"dingtalk": c.Channel(object{
			"approval": object{"timeout": "100ms", "rules": []object{{"command": "deploy *", "action": "allow"}}},
		})},
	})
	// The clock will jump to and fro across this job's time.
	qtag, due := c.run(), time.Now().UTC().Add(maxSkew/2)
	daily := c.newTask("job")
	daily.Text = fmt.Sprintf(`/schedule "%d %d * * *" do:deploy %s`, due.Minute(), due.Hour(), daily.name)
	c.Tell(daily.Message)
	c.Hear(daily.Group, "Scheduled")
	c.tasks = append(c.tasks, daily)
	qtag.Stop()
	return c
}

// newTask has a sender of its own, whose spend is thus the task's. A command also
// has a room of its own, since not every reply quotes it.
func (c *chaos) newTask(verb string) task {
	name := fmt.Sprintf("task%04d", len(c.tasks))
	message := dingtalktest.Message{ID: name, Sender: name, Group: "cid" + name}
	switch verb {
	case "job":
		message.Text = "/schedule " + inAMoment + " do:deploy " + name
	case "remember":
		message.Text = "/remember the fact of " + name
	default:
		message.Group, message.Text = fmt.Sprint("cid", c.random.IntN(chaosRooms)), "do:"+verb+" "+name
	}
	return task{name, verb, message}
}

type odds[T any] []struct {
	weight int
	choice T
}

func (o odds[T]) draw(random *rand.Rand) T {
	var choices []T
	for _, option := range o {
		for range option.weight {
			choices = append(choices, option.choice)
		}
	}
	return choices[random.IntN(len(choices))]
}

func (c *chaos) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.random.Int64N(int64(most-least)))
}

func (c *chaos) round() {
	c.Outage(0)
	if c.random.IntN(2) == 0 {
		c.qtag, c.offsets = c.launch(), nil
		c.tally["kills of the binary"]++
	} else {
		c.launchSkewed(c.between(-maxSkew, maxSkew))
		c.tally["kills on a wrong clock"]++
	}
	steps := odds[func()]{
		{60, c.speak}, {8, c.redeliver}, {8, c.upsetPlatform}, {3, c.fillDisk}, {6, c.freeDisk}, {6, c.jumpClock},
	}
	if c.random.IntN(8) == 0 {
		c.tally["kills while starting"]++
	} else {
		awaitConnected(c.qtag, "dingtalk")
		for range 5 + c.random.IntN(40) {
			steps.draw(c.random)()
			time.Sleep(c.between(0, 25*time.Millisecond))
		}
		c.speak()
	}
	time.Sleep(c.between(0, 30*time.Millisecond))
	require.True(c.t, c.qtag.Kill(), "qtag ended by itself")
	require.NotContains(c.t, c.qtag.Log(), "DATA RACE")
}

func (c *chaos) launchSkewed(offset time.Duration) {
	cmd := e2e.Command(c.t, c.Home)
	cmd.Path, cmd.Args = self(c.t), []string{"host", hostRole, c.settings}
	var err error
	c.offsets, err = cmd.StdinPipe()
	require.NoError(c.t, err)
	c.qtag = e2e.Start(c.t, cmd)
	c.setClock(offset)
}

func (c *chaos) setClock(offset time.Duration) {
	_, err := fmt.Fprintln(c.offsets, int64(offset))
	require.NoError(c.t, err)
}

func (c *chaos) jumpClock() {
	if offset := c.between(-maxSkew, maxSkew); c.offsets != nil {
		c.setClock(offset)
		c.tally["clock jumps"]++
	}
}

func (c *chaos) speak() {
	verbs := odds[string]{
		{20, "talk"}, {20, "read"}, {35, "deploy"}, {3, "unapproved"}, {10, "job"}, {8, "remember"}, {2, "crash"}, {1, "wreck"}, {1, "poison"},
	}
	c.tasks = append(c.tasks, c.newTask(verbs.draw(c.random)))
	_, _ = c.Say(c.tasks[len(c.tasks)-1].Message) // With no socket it is not acknowledged, and comes again later.
}

func (c *chaos) redeliver() {
	const recent = 20
	_, _ = c.Say(c.tasks[max(0, len(c.tasks)-1-c.random.IntN(recent))].Message)
	c.tally["redeliveries"]++
}

func (c *chaos) upsetPlatform() {
	fail := func(fault dingtalktest.Fault) func() { return func() { c.Fail(fault) } }
	length := c.between(0, 200*time.Millisecond)
	odds[func()]{
		{1, c.DropSockets}, {1, c.Disconnect}, {1, c.RevokeToken}, {1, c.ExpireWebhooks},
		{1, func() { c.Outage(length) }}, {1, func() { c.Throttle(2) }},
		{1, fail(dingtalktest.Fault{Status: http.StatusBadGateway, Body: "<html>Bad Gateway</html>"})},
		{1, fail(dingtalktest.Fault{})},
		{1, fail(dingtalktest.Fault{TakesEffect: true})},
	}.draw(c.random)()
	c.tally["platform faults"]++
}

// fillDisk fails every write to a file or, half the time, tears the one that
// takes the database's log past a point a little way ahead.
func (c *chaos) fillDisk() {
	var room uint64
	ahead, tear := c.random.Uint64N(64<<10), c.random.IntN(2) == 0
	if log, err := os.Stat(filepath.Join(c.State, "qtag.db-wal")); err == nil && tear {
		room = uint64(log.Size()) + ahead
	}
	limit(c.t, c.qtag.PID, unix.RLIMIT_FSIZE, room)
	c.tally["full disks"]++
}

func (c *chaos) freeDisk() { limit(c.t, c.qtag.PID, unix.RLIMIT_FSIZE, unix.RLIM_INFINITY) }

// settle lets qtag finish, at a time past that of every job. What was acknowledged
// is not sent again, so its outcome can come only from the store.
func (c *chaos) settle() {
	c.Outage(0)
	c.Throttle(0)
	acknowledged := map[string]bool{}
	for _, ack := range dingtalktest.Seen[dingtalktest.Ack](c.Platform) {
		acknowledged[ack.Message] = acknowledged[ack.Message] || ack.Code == http.StatusOK
	}
	c.launchSkewed(maxSkew + time.Hour)
	awaitConnected(c.qtag, "dingtalk")
	for _, task := range c.tasks {
		if c.tally["messages"]++; acknowledged[task.ID] {
			c.tally["messages acknowledged amid the kills"]++
		} else {
			c.Tell(task.Message)
		}
	}
	ctx, cancel := context.WithTimeout(c.Context, e2e.Patience)
	defer cancel()
	for _, task := range c.tasks {
		if _, err := dingtalktest.Wait(ctx, c.Platform, task.endsWith); err != nil {
			why, _ := c.operate("why", task.ID)
			require.FailNow(c.t, "a message was lost", "%s\n%s\nposted: %v", task.Text, why, c.posts(task.Group))
		}
	}
	c.qtag.Stop()
}
