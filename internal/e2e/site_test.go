//go:build linux

package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/internal/e2e"
	"qtag/internal/gatewaytest"
)

type object = gatewaytest.Object

// The test binary also plays two children.
const (
	agentRole = "-as-agent"
	hostRole  = "-as-host"
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == agentRole:
		err = serveAgent(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == hostRole:
		err = serveSkewedGateway(os.Args[2])
	default:
		e2e.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// site is a home folder, a fake DingTalk, and the commands that an operator runs there.
type site struct {
	*gatewaytest.Site
	t        *testing.T
	settings string
	diary    diary
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{Site: gatewaytest.New(t), t: t, diary: diary(t.TempDir())}
	ctx, cancel := context.WithTimeout(t.Context(), 3*e2e.Patience)
	t.Cleanup(cancel)
	s.Context, s.State = ctx, filepath.Join(s.Home, ".qtag")
	return s
}

// configure saves settings. Unless they name an agent, it is the scripted one,
// freed of any limit that was put on qtag.
func (s *site) configure(file object) {
	s.t.Helper()
	if file["agent"] == nil {
		const unlimited = `ulimit -S -f "$(ulimit -H -f)"; ulimit -S -d "$(ulimit -H -d)"; exec "$@"`
		file["agent"] = object{
			"command": []string{"/bin/sh", "-c", unlimited, "agent", self(s.t), agentRole, string(s.diary)},
			"env":     object{"GORACE": "atexit_sleep_ms=0"},
		}
	}
	s.settings = s.Write(file)
}

func self(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func (s *site) launch() *e2e.Process {
	s.t.Helper()
	return e2e.Start(s.t, e2e.Command(s.t, s.Home, "run", "--config", s.settings))
}

// run returns once qtag is connected to DingTalk.
func (s *site) run() *e2e.Process {
	s.t.Helper()
	qtag := s.launch()
	awaitConnected(qtag, "dingtalk")
	return qtag
}

func awaitConnected(qtag *e2e.Process, channel string) {
	qtag.AwaitLog("msg=connected channel=" + channel)
}

// operate runs a command to its end. The error holds what it complained of.
func (s *site) operate(args ...string) (string, error) {
	s.t.Helper()
	cmd := e2e.Command(s.t, s.Home, args...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("qtag %s: %w: %s", args[0], err, &complaint)
	}
	return string(output), err
}

// report runs a command with --json.
func report[T any](s *site, args ...string) (value T) {
	s.t.Helper()
	output, err := s.operate(append(args, "--json")...)
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal([]byte(output), &value))
	return value
}

func (s *site) posts(chat string) (posts []dingtalktest.Post) {
	for _, post := range dingtalktest.Seen[dingtalktest.Post](s.Platform) {
		if post.Chat == chat {
			posts = append(posts, post)
		}
	}
	return posts
}

// feishu is a second platform for the same site.
type feishu struct {
	*feishutest.Platform
	site *site
}

func (s *site) addFeishu() feishu {
	s.t.Helper()
	platform, err := feishutest.Start(feishutest.Config{NoRateLimits: true})
	require.NoError(s.t, err)
	s.t.Cleanup(platform.Close)
	return feishu{platform, s}
}

func (f feishu) channel() object {
	return object{
		"type": "feishu", "clientId": f.ClientID, "clientSecret": f.ClientSecret, "apiHost": f.APIHost,
		"groupPolicy": "open", "senderPolicy": "open", "sessionScope": "thread", "progress": "off",
		"sendRate": object{"perSecond": 0, "perChatPerMinute": 0},
	}
}

func (f feishu) hear(chat, words string) feishutest.Post {
	f.site.t.Helper()
	post, err := feishutest.Wait(f.site.Context, f.Platform, func(post feishutest.Post) bool {
		return post.Chat == chat && strings.Contains(post.Text, words)
	})
	require.NoError(f.site.t, err, "waiting for %q", words)
	return post
}

func (f feishu) ask(group, text, words string) {
	f.site.t.Helper()
	_, err := f.Say(feishutest.Message{Group: group, Text: text})
	require.NoError(f.site.t, err)
	f.hear(group, words)
}

// limit sets one of a running process's soft limits.
func limit(t *testing.T, pid, resource int, most uint64) {
	t.Helper()
	var limits unix.Rlimit
	require.NoError(t, unix.Prlimit(pid, resource, nil, &limits))
	limits.Cur = min(most, limits.Max)
	require.NoError(t, unix.Prlimit(pid, resource, &limits, nil))
}

func memoryOf(t *testing.T, pid int) procfs.ProcStatus {
	t.Helper()
	process, err := procfs.NewProc(pid)
	require.NoError(t, err)
	status, err := process.NewStatus()
	require.NoError(t, err)
	return status
}

// mebibytes rounds to a tenth.
func mebibytes[N int64 | uint64](bytes N) float64 { return math.Round(float64(bytes)/mib*10) / 10 }

// inAMoment is a job's time that is soon, and that no slow start can put in the past.
const inAMoment = `"@in 1s"`
