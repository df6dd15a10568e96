package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/child"
	"qtag/acp/internal/jsonrpc"
	"qtag/channelbase"
)

type object = map[string]any

// agent is one process.
type agent struct {
	bridge  *Bridge
	process *child.Process
	conn    *jsonrpc.Conn
	stderr  *stderrLog
	spare   bool

	// These are set by the handshake.
	name      string
	qwen      bool
	abilities gjson.Result

	life    context.Context // ends when the process is to stop, or has
	stop    context.CancelFunc
	gone    chan struct{} // closed when nothing of the process is left
	exit    error         // set before calls fail
	retired chan struct{}
	worked  atomic.Bool // it has finished a turn

	mu       sync.Mutex
	sessions map[string]*session // by the agent's id
	turns    int
	trouble  error // why it was retired
}

// start runs a process and shakes hands with it.
func (b *Bridge) start(ctx context.Context, spare bool) (*agent, error) {
	a := &agent{
		bridge: b, conn: jsonrpc.NewConn(), spare: spare, stderr: &stderrLog{logger: b.cfg.Logger, mask: b.masker.Mask},
		gone: make(chan struct{}), retired: make(chan struct{}), sessions: map[string]*session{},
	}
	b.mu.Lock()
	stopped := b.life.Err() != nil
	if !stopped {
		b.running.Add(1)
	}
	b.mu.Unlock()
	err := errStopped
	if !stopped {
		if err = a.spawn(); err != nil {
			b.running.Done()
		}
	}
	if err != nil {
		a.freeSpare()
		return nil, err
	}
	a.life, a.stop = context.WithCancel(b.life)
	go a.run()
	if err := a.initialize(ctx); err != nil {
		a.stop()
		return nil, err
	}
	return a, nil
}

func (a *agent) spawn() (err error) {
	b := a.bridge
	if b.cfg.Serve != nil {
		a.process = child.StartFunc(b.cfg.Serve)
		return nil
	}
	if err = b.plan.Write(); err == nil {
		a.process, err = child.Start(b.cfg.Command, b.plan.Env, a.stderr)
	}
	if child.Missing(err) {
		return fmt.Errorf("%w: %w", channelbase.ErrAgentUnusable, err)
	}
	return err
}

func (a *agent) freeSpare() {
	if a.spare {
		<-a.bridge.spares
	}
}

// run sees the process to its end. One that can no longer be read or written is stopped.
func (a *agent) run() {
	defer a.bridge.running.Done()
	var reading, rest sync.WaitGroup
	exited := make(chan struct{})
	reading.Go(func() {
		a.conn.Read(a.process.Stdout, &inbound{agent: a})
		a.stop()
	})
	rest.Go(func() {
		_ = a.conn.Write(a.process.Stdin) // the exit status says more
		a.stop()
	})
	rest.Go(func() {
		<-a.life.Done()
		_ = a.process.Stdin.Close()
		timer := a.bridge.cfg.Clock.NewTimer(grace)
		defer timer.Stop()
		select {
		case <-exited:
		case <-timer.Chan():
			a.process.Kill()
			a.conn.Drop()
		}
	})
	status := cmp.Or(a.process.Wait(), errors.New("it exited"))
	close(exited)
	a.stop()
	a.conn.Drop()
	reading.Wait()
	_ = a.process.Stdout.Close()
	a.exit = fmt.Errorf("%w: %w%s", channelbase.ErrAgentDied, status, a.stderr.lastWords())
	a.bridge.forgetAll(a)
	a.conn.Close()
	rest.Wait()
	a.freeSpare()
	close(a.gone)
}

func (a *agent) initialize(ctx context.Context) error {
	const version = 1
	hello, err := a.call(ctx, "initialize", object{
		"protocolVersion": version, "clientCapabilities": object{}, "clientInfo": object{"name": "qtag", "version": "1"},
	})
	if err != nil {
		return err
	}
	if spoken := hello.Get("protocolVersion"); spoken.Int() != version {
		return fmt.Errorf("%w: it speaks ACP version %.20q, not %d", channelbase.ErrAgentUnusable, spoken.String(), version)
	}
	name := hello.Get("agentInfo.name").Str
	a.name = strings.TrimSpace(name + " " + hello.Get("agentInfo.version").Str)
	a.qwen, a.abilities = name == qwenName, hello.Get("agentCapabilities")
	if a.qwen {
		return a.checkLockdown(ctx)
	}
	if cfg := a.bridge.cfg; len(cfg.ExcludeTools)+len(cfg.CoreTools) > 0 {
		a.bridge.warnOnce("only Qwen Code can have its tools removed; this agent is refused the excluded ones when it asks for them")
	}
	return nil
}

// can reports whether the agent claims a capability, which is true or an object.
func (a *agent) can(path string) bool {
	claim := a.abilities.Get(path)
	return claim.IsObject() || claim.Bool()
}

func (a *agent) canRestore() bool { return a.can("sessionCapabilities.resume") || a.can("loadSession") }

var errNoAnswer = errors.New("the agent did not answer in time")

// call makes a request that should be quick. An agent that sits on it is replaced.
func (a *agent) call(ctx context.Context, method string, params object) (gjson.Result, error) {
	ctx, cancel := a.bridge.withTimeout(ctx, callTimeout, errNoAnswer)
	defer cancel()
	result, err := a.conn.Call(ctx, method, params)
	if err == nil {
		return result, nil
	}
	err = fmt.Errorf("%s: %w", method, a.explain(err))
	if errors.Is(err, errNoAnswer) {
		a.retire(err)
	}
	return result, err
}

// Agents have no codes for these, or share one code between several causes.
var (
	saysNoLogin = regexp.MustCompile(`(?i)auth|log ?in|credential|api.?key`)
	saysFull    = regexp.MustCompile(`(?i)session.limit|too many (open |active )?sessions`)
	saysGone    = regexp.MustCompile(`(?i)\b(session|conversation|thread)( \S+)? (not found|does not exist)|` +
		`(unknown|no such) session|no (saved )?(session|conversation|rollout) found`)
)

// explain turns a failed request into an error that is fit to log and steers the channel.
func (a *agent) explain(err error) error {
	if errors.Is(err, jsonrpc.ErrClosed) {
		return a.exit
	}
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	mask := a.bridge.masker.Mask
	err = &jsonrpc.Error{Code: refusal.Code, Message: mask(refusal.Message), Data: []byte(mask(string(refusal.Data)))}
	if refusal.Code == jsonrpc.CodeAuthRequired && saysNoLogin.MatchString(refusal.Message) {
		return fmt.Errorf("%w: %w", channelbase.ErrAgentUnusable, err)
	}
	return err
}

func says(err error, pattern *regexp.Regexp) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && pattern.MatchString(refusal.Error())
}

// retire gives up on a process that is stuck in some way. It gets no more work,
// and is stopped once the turns that it is running have ended.
func (a *agent) retire(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.trouble == nil {
		a.trouble = cause
		close(a.retired)
	}
	if a.turns == 0 {
		a.stop()
	}
}

func (a *agent) usable() bool {
	select {
	case <-a.retired:
		return false
	default:
		return a.life.Err() == nil
	}
}

// awaitEnd returns why the process needs a successor.
func (a *agent) awaitEnd(ctx context.Context) error {
	select {
	case <-a.retired:
		return a.trouble
	case <-a.gone:
		return a.exit
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (a *agent) awaitGone(ctx context.Context) error {
	select {
	case <-a.gone:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
