package channelbase_test

import (
	"bytes"
	"context"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

var (
	ops  = channeltest.Group("cidOps+/==")
	dev  = channeltest.Group("cidDev")
	open = channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen}
)

type (
	harness   = channeltest.Harness
	configure = func(*channelbase.Config)
)

// scenario runs a test in virtual time, on a channel whose agent plays obey.
func scenario(t *testing.T, change configure, test func(t *testing.T, h *harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := channeltest.Start(t, func(_ *harness, config *channelbase.Config) {
			if change != nil {
				change(config)
			}
		})
		h.Agent.Play(obey)
		test(t, h)
	})
}

var orders = regexp.MustCompile(`(?:work|run|say) (\S+)`)

// obey follows the words of the prompt in order: "work 5s" takes that long, "run
// ls" asks for a command and stops if it is denied, and "say hi" writes.
func obey(ctx context.Context, turn *channeltest.Turn) error {
	for _, order := range orders.FindAllStringSubmatch(turn.Prompt.Text, -1) {
		switch order[0][0] {
		case 'w':
			if d, err := time.ParseDuration(order[1]); err != nil || !turn.Work(ctx, d) {
				return err
			}
		case 'r':
			if !turn.Shell(ctx, order[1]) {
				return nil
			}
		default:
			turn.Text(order[1] + " ")
		}
	}
	return nil
}

func withRules(change func(*channelbase.Rules)) configure {
	return func(config *channelbase.Config) {
		rules := open
		change(&rules)
		config.Policy = rules
	}
}

func withSettings(settings channelbase.RoomSettings) configure {
	return withRules(func(r *channelbase.Rules) { r.Defaults = settings })
}

func withHooks(hooks ...channelbase.Hooks) configure {
	return func(config *channelbase.Config) {
		for _, h := range hooks {
			config.Features = append(config.Features, h)
		}
	}
}

func all(changes ...configure) configure {
	return func(config *channelbase.Config) {
		for _, change := range changes {
			change(config)
		}
	}
}

var (
	allowAll = channelbase.Hooks{Permit: func(context.Context, *channelbase.RunningTurn, channelbase.PermissionRequest) (channelbase.Decision, error) {
		return channelbase.Decision{Verdict: channelbase.Allow}, nil
	}}
	adaInCharge = withSettings(channelbase.RoomSettings{Admins: []channelbase.UserID{"ada"}})
)

func texts(posts []channeltest.Post) (all []string) {
	for _, post := range posts {
		all = append(all, post.Text)
	}
	return all
}

// posted lists what a chat has been sent once everything has come to rest.
func posted(h *harness, chat channelbase.Chat) []string {
	synctest.Wait()
	return texts(h.Platform.Posts(chat.ID))
}

func prompts(h *harness) (all []string) {
	synctest.Wait()
	for _, turn := range h.Agent.Turns() {
		all = append(all, turn.Prompt.Text)
	}
	return all
}

// fate is a message's state and reason.
func fate(h *harness, message channelbase.MessageID) string {
	synctest.Wait()
	record := h.Record(message)
	return strings.TrimSpace(string(record.State) + " " + string(record.Reason))
}

type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) attach(config *channelbase.Config) {
	config.Logger = slog.New(slog.NewTextHandler(l, nil))
}
