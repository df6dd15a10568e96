//go:build linux

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"qtag/acp/acptest"
)

// diary is a folder in which the agent notes what it really did, before it does
// it. Each note is an empty file, so no kill can tear one.
type diary string

// note returns how many times the thing has now happened.
func (d diary) note(what, subject string) int {
	for n := 1; ; n++ {
		file, err := os.OpenFile(filepath.Join(string(d), fmt.Sprintf("%s-%s-%d", what, subject, n)), os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			panic(err)
		}
		_ = file.Close() // Nothing was written.
		return n
	}
}

func (d diary) count(what, subject string) int {
	notes, _ := fs.Glob(os.DirFS(string(d)), what+"-"+subject+"-*") // It fails only for a bad pattern.
	return len(notes)
}

// orderForm is what the agent obeys: the last "do:verb subject" of a prompt.
var orderForm = regexp.MustCompile(`do:(\w+) (\w+)`)

func serveAgent(dir string) error {
	return diary(dir).agent().Serve(context.Background(), os.Stdin, os.Stdout)
}

func (d diary) agent() *acptest.Agent {
	return &acptest.Agent{Script: d.obey, Dir: filepath.Join(string(d), "sessions"), NoHistory: true}
}

func (d diary) obey(t *acptest.Turn) {
	order := orderForm.FindStringSubmatch(t.Prompt[max(0, strings.LastIndex(t.Prompt, "do:")):])
	if order == nil {
		t.Usage(100, 10)
		t.Say("Noted.")
		return
	}
	verb, subject := order[1], order[2]
	size, _ := strconv.Atoi(subject)
	switch verb {
	case "hold":
		t.Use(acptest.Shell("hold"))
		t.Say("released")
	case "count":
		t.Say(fmt.Sprintf("counted %d", strings.Count(t.Prompt, filler)))
	case "weigh":
		t.Say(weigh(t.Prompt))
	case "paragraphs":
		for i := range size {
			t.Say(fmt.Sprintf("paragraph %d ", i+1), strings.Repeat("x", 9000), "\n\n")
		}
	case "line":
		const start, end = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":` +
			`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a long line `, `"}}}}`
		t.WriteLine(padded(fmt.Sprintf(start, t.Session), end, size))
	case "stream":
		chunks, turn, _ := strings.Cut(subject, "_")
		size, _ = strconv.Atoi(chunks)
		t.Say(append(slices.Repeat([]string{"好的 ok "}, size-1), "("+turn+")")...)
		t.Usage(1000, 20)
	case "babble":
		t.WriteLine("this is not JSON")
		t.Say("babbled")
	default:
		d.work(t, verb, subject)
	}
}

// filler is a character that no prompt has but for a test's padding.
const filler = "^"

func padded(start, end string, size int) string {
	return start + strings.Repeat(filler, size-len(start)-len(end)) + end
}

var attachmentPath = regexp.MustCompile(`/\S+\.bin`)

func weigh(prompt string) string {
	info, err := os.Stat(attachmentPath.FindString(prompt))
	if err != nil {
		return "there is no file"
	}
	return fmt.Sprintf("weighed %d", info.Size())
}

// tokensOfRun gives each run of a task its own decimal digit, so that a total
// shows how often each run was charged.
func tokensOfRun(run int) int64 { return int64(math.Pow10(run - 1)) }

// work is a task that a kill may interrupt.
func (d diary) work(t *acptest.Turn, verb, task string) {
	const step = 5 * time.Millisecond
	run := d.note("run", task)
	t.Usage(tokensOfRun(run), 0)
	t.Sleep(step)
	tool := acptest.Shell("deploy " + task)
	tool.Run = func() { d.note("effect", task) }
	switch verb {
	case "read":
		t.Use(acptest.Read(filepath.Join(t.Cwd, "notes.txt")))
	case "deploy", "wreck":
		t.Use(tool)
	case "unapproved":
		tool.Title, tool.Input = "erase "+task, object{"command": "erase " + task}
		t.Try(tool)
	}
	t.Sleep(step)
	if verb == "wreck" || verb == "poison" || verb == "crash" && run == 1 {
		d.note("crash", task)
		t.Crash()
	}
	t.Say(fmt.Sprintf("done %s in run %d", task, run))
}
