// Package simulation throws random messages, cancels, crashes and send failures
// at a channel, and checks its first three promises: nothing acknowledged is
// lost, nothing dangerous happens twice, and nobody's turn overlaps or cancels
// another's. The seed fixes what is done, though not how goroutines interleave.
package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/router"
)

// Platform is the chat side of a simulation.
type Platform interface {
	// Adapter is called for each start of the channel.
	Adapter() channelbase.Adapter
	// Deliver returns nil if the message was acknowledged.
	Deliver(message channelbase.Inbound) error
	// Texts lists what a chat has been shown.
	Texts(chat channelbase.ChatID) []string
	// Trouble starts some passing failure of sends, and Calm ends all of them.
	Trouble(random *rand.Rand)
	Calm()
	// Repeats is how many messages may be shown twice, given so many crashes.
	Repeats(crashes int) int
}

const (
	steps = 80
	admin = channelbase.UserID("ada")
)

// task is one message, and what it asks of the agent.
type task struct {
	channelbase.Inbound
	work   time.Duration
	shell  bool
	poison bool // it kills the agent

	// Guarded by world.mu.
	acked         bool
	runs, effects int
	mayCancel     bool // its sender or an admin has asked to since it was sent
}

type world struct {
	t        *testing.T
	h        *channeltest.Harness
	platform Platform
	random   *rand.Rand
	chats    []channelbase.Chat
	crashes  int

	mu      sync.Mutex
	tasks   []*task
	busy    map[router.Key]bool
	started map[channelbase.ChatID][]int
}

// Run plays one seed. Call it inside a synctest bubble.
func Run(t *testing.T, seed uint64, platform Platform) {
	t.Helper()
	w := &world{t: t, platform: platform, random: rand.New(rand.NewPCG(seed, 0)), busy: map[router.Key]bool{}, started: map[channelbase.ChatID][]int{}}
	modes := map[channelbase.ChatID]channelbase.RoomSettings{
		"oc_followup": {}, "oc_other": {}, "oc_collect": {DispatchMode: channelbase.DispatchCollect}, "oc_steer": {DispatchMode: channelbase.DispatchSteer},
	}
	for _, id := range []channelbase.ChatID{"oc_followup", "oc_other", "oc_collect", "oc_steer"} {
		w.chats = append(w.chats, channeltest.Group(id))
	}
	w.h = channeltest.Start(t, func(h *channeltest.Harness, config *channelbase.Config) {
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error { return w.play(ctx, h.Agent, turn) })
		config.Adapter, config.MaxConcurrentTurns, config.Logger = platform.Adapter(), 3, slog.New(slog.DiscardHandler)
		config.Policy = channelbase.Rules{
			GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen, Groups: modes,
			Defaults: channelbase.RoomSettings{Admins: []channelbase.UserID{admin}, Language: channelbase.English},
		}
		config.Features = []channelbase.Feature{channelbase.Hooks{
			Permit: func(context.Context, *channelbase.RunningTurn, channelbase.PermissionRequest) (channelbase.Decision, error) {
				return channelbase.Decision{Verdict: channelbase.Allow}, nil
			},
		}}
	})
	for range steps {
		w.step()
	}
	platform.Calm()
	time.Sleep(time.Hour)
	w.check()
}

func (w *world) step() {
	switch roll := w.random.IntN(100); {
	case roll < 45:
		w.send(w.newTask())
	case roll < 52 && len(w.tasks) > 0:
		w.send(w.tasks[w.random.IntN(len(w.tasks))])
	case roll < 60:
		w.cancel()
	case roll < 66:
		w.crashes++
		w.h.Crash()
		w.h.Start()
	case roll < 68:
		w.h.Stop()
		w.h.Start()
	case roll < 71:
		w.h.Agent.Die()
	case roll < 76:
		w.platform.Trouble(w.random)
	case roll < 81:
		w.platform.Calm()
	default:
		time.Sleep(time.Duration(w.random.IntN(4000)) * time.Millisecond)
	}
}

func (w *world) message(text string) channelbase.Inbound {
	sender := []channelbase.UserID{"alice", "bob", "carol", admin}[w.random.IntN(4)]
	return w.h.Message(w.chats[w.random.IntN(len(w.chats))], sender, text)
}

func (w *world) newTask() *task {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := &task{
		Inbound: w.message(fmt.Sprintf("task %d please", len(w.tasks))),
		work:    time.Duration(w.random.IntN(3)*w.random.IntN(8)) * time.Second, shell: w.random.IntN(3) == 0, poison: w.random.IntN(25) == 0,
	}
	if next.Chat.ID == "oc_steer" {
		w.allowCancel(next.Inbound, false)
	}
	w.tasks = append(w.tasks, next)
	return next
}

func (w *world) send(t *task) {
	if w.platform.Deliver(t.Inbound) == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		t.acked = true
	}
}

func (w *world) cancel() {
	command := w.message("/cancel")
	w.mu.Lock()
	w.allowCancel(command, command.Sender.ID == admin)
	w.mu.Unlock()
	_ = w.platform.Deliver(command) // the promises hold whether or not it arrives
}

func (w *world) allowCancel(by channelbase.Inbound, anyones bool) {
	for _, t := range w.tasks {
		t.mayCancel = t.mayCancel || t.Chat.ID == by.Chat.ID && (anyones || t.Sender.ID == by.Sender.ID)
	}
}

var taskPattern = regexp.MustCompile(`task (\d+) please`)

func (w *world) play(ctx context.Context, agent *channeltest.Agent, turn *channeltest.Turn) error {
	w.mu.Lock()
	if w.busy[turn.Spec.Route] {
		w.t.Errorf("two turns ran at once on %s", turn.Spec.Route)
	}
	w.busy[turn.Spec.Route] = true
	asked := map[int]*task{}
	var order []int
	for _, match := range taskPattern.FindAllStringSubmatch(turn.Prompt.Text, -1) {
		n, _ := strconv.Atoi(match[1])
		asked[n], order = w.tasks[n], append(order, n)
		if asked[n].runs++; asked[n].runs == 1 {
			w.started[asked[n].Chat.ID] = append(w.started[asked[n].Chat.ID], n)
		}
	}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.busy, turn.Spec.Route)
	}()

	var answer strings.Builder
	for _, n := range order {
		t := asked[n]
		if !turn.Work(ctx, t.work/2) {
			return nil
		}
		if t.shell && turn.Shell(ctx, "deploy") {
			w.mu.Lock()
			t.effects++
			w.mu.Unlock()
		}
		if t.poison {
			if !turn.Spec.Isolated {
				agent.Die()
			}
			return channelbase.ErrAgentDied
		}
		turn.Work(ctx, t.work/2)
		fmt.Fprintf(&answer, "answer %d done. ", n)
	}
	turn.Text(answer.String())
	return nil
}
