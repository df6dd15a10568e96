//go:build unix

package replicas

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"qtag/acp/acptest"
	"qtag/internal/e2e"
)

const agentFlag = "-be-the-agent"

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != agentFlag {
		e2e.Main(m)
		return
	}
	// Like Qwen Code, it keeps its sessions where this variable says.
	agent := &acptest.Agent{Script: script, Dir: os.Getenv("QWEN_RUNTIME_DIR")}
	_ = agent.Serve(context.Background(), os.Stdin, os.Stdout) // The gateway sees it stop.
}

// A task is its name and then its steps, as in "task-7 effect stall;".
var (
	taskPattern   = regexp.MustCompile(`(task-\d+)([\w ]*);`)
	answerPattern = regexp.MustCompile(`(task-\d+) done by (\w+) in (\S+) after (\d+)`)
)

// script takes a task's steps, and tells the test of those that it watches.
func script(t *acptest.Turn) {
	tasks := taskPattern.FindAllStringSubmatch(t.Prompt, -1)
	task, replica := tasks[len(tasks)-1], os.Getenv("REPLICA")
	tell := func(step string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.Join([]string{os.Getenv("WITNESS"), step, task[1], replica}, "/"), nil)
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}
	t.Usage(400, 200)
	for step := range strings.FieldsSeq(task[2]) {
		switch step {
		case "effect":
			deploy := acptest.Shell("deploy " + task[1])
			deploy.Run = func() { tell(step) }
			t.Use(deploy)
		case "stall":
			tell(step)
		default:
			thinking, _ := time.ParseDuration(step)
			t.Sleep(thinking)
		}
	}
	t.Say(fmt.Sprintf("%s done by %s in %s after %d", task[1], replica, t.Session, len(t.History)))
}
