package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"qtag/internal/qwentest"
)

func TestPipedInputIsAnsweredAndTheSandboxExits(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"a first message":      {"Alice: hello\n", "^Alice, you said `hello`.*not a model"},
		"a shared session":     {"Alice: hi\nBob: hi\nalice: who\n", "You are Alice.*heard from: Alice, Bob.\n$"},
		"a command":            {"Bob: /help\n", "/approve.*"},
		"an approval":          {"Alice: run make\nBob: /approve\n", "Request A1.*make.*`make` was allowed"},
		"two approvers":        {"run a\nBob: /approve\nrun b\nAlice: ／批准\n", "`a` was allowed.*`b` was allowed"},
		"a denial":             {"run make\n/deny\n", "I stopped.*denied"},
		"a question":           {"run a\n/approve\nBob: ask\n/answer 2\n", "You chose `production`"},
		"talk during a vote":   {"run make\nBob: hi\n/who\n/approve\n", "Running.*was allowed.*Bob, you said `hi`"},
		"nobody to approve":    {"run a\nBob: run b\nBob: hi", "nobody to answer A1.*nobody to answer A2.*you said `hi`"},
		"a cancel":             {"run make\n/cancel\nhi\n", "you said `hi`"},
		"memory":               {"remember we ship on Tuesdays\n记住：周五不发版\nrecall\n", "memory:.*Tuesdays"},
		"a job":                {"remind me in 2 hours to stretch\n/schedule list\n", "speak up in 2h.*stretch"},
		"a file":               {"file\n/approve\n", `\[file README.md`},
		"governance":           {"/pause\nhi\n/resume\n/budget\n/audit\n", "(?i)paused.*tokens.*pause.set"},
		"Chinese":              {"小王：运行 make\n小李：/批准\n", "小王.*`make` 已获准"},
		"a name with no words": {"Alice:\n", "."},
		"more than a minute's": {strings.Repeat("hi\n", 40) + "Bob: last\n", "Bob, you said `last`"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stdout, stderr, err := pipe(command(t), c.input)
			require.NoError(t, err, stderr)
			assert.Regexp(t, "(?s)"+c.want, stdout)
			assert.NotContains(t, stdout, "http://")
			assert.NotContains(t, stdout, "<br>")
			assert.NotContains(t, stderr, "level=ERROR")
		})
	}
}

func TestInputAsPeopleSaveItGivesTheSameAnswers(t *testing.T) {
	const clean = "Alice: hello\nBob: who\n"
	want, stderr, err := pipe(command(t), clean)
	require.NoError(t, err)
	assert.NotContains(t, stderr, "level=")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, input := range []string{"\ufeffAlice: hello\r\n\r\nBob: who", " ALICE：hello\nｂｏｂ ：\u3000who\n", "hello\nBob:@qtag who\n", utf16} {
		got, _, err := pipe(command(t), input)
		require.NoError(t, err)
		assert.Equal(t, want, got, "%q", input)
	}
}

func TestABadLineIsNamedAndTheRestAreAnswered(t *testing.T) {
	stdout, stderr, err := pipe(command(t), "\xc4\xe3\xba\xc3\n"+strings.Repeat("x", 1<<20)+"\nBob: hi\n")
	assert.Error(t, err)
	assert.Contains(t, stderr, "line 1 was not sent: it is not UTF-8")
	assert.Contains(t, stderr, "line 2 was not sent: it is over 256 KiB")
	assert.Contains(t, stdout, "Bob, you said `hi`")
}

func TestAnEmptyPipeExitsInSilence(t *testing.T) {
	stdout, _, err := pipe(command(t), "")
	require.NoError(t, err)
	assert.Empty(t, stdout)
}

func TestWithNoInputThePageIsServedUntilASignal(t *testing.T) {
	url := background(t, command(t))
	response, err := http.Post(url+"say", "application/json", strings.NewReader(`{"name": "Bob", "text": "hi"}`))
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusNoContent, response.StatusCode)
}

func TestAJobSpeaksWhileThePipeIsOpen(t *testing.T) {
	t.Parallel()
	cmd := command(t)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	fmt.Fprintln(stdin, "Bob: remind in 2s to stretch")
	lines := bufio.NewScanner(stdout)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "Reminder") {
			break
		}
	}
	assert.Equal(t, "Reminder from Bob: stretch", lines.Text())
	require.NoError(t, stdin.Close())
	assert.NoError(t, cmd.Wait())
}

func TestAClosedOutputEndsTheSandboxCleanly(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	defer writer.Close()
	var stderr strings.Builder
	cmd := command(t)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("hi\n"), writer, &stderr
	assert.Error(t, cmd.Run())
	assert.Contains(t, stderr.String(), "write an answer")
}

func TestQwenCodeIsUsedIfItIsOnPath(t *testing.T) {
	t.Parallel()
	qwentest.Command(t)
	model := qwentest.NewModel(t, func(r qwentest.Request) qwentest.Reply {
		if r.Last().Role == "tool" {
			return qwentest.Say("The shell said: " + r.Last().Text)
		}
		return qwentest.Use("run_shell_command", map[string]any{"command": "echo sand''box"})
	})
	home := t.TempDir()
	try := func(credentials bool, args ...string) (stdout, stderr string, err error) {
		cmd := command(t, args...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
		for name, value := range model.Env(home) {
			if credentials || !strings.HasPrefix(name, "OPENAI_") {
				cmd.Env = append(cmd.Env, name+"="+value)
			}
		}
		return pipe(cmd, "Alice: run it\nBob: /approve\n")
	}

	_, stderr, err := try(false)
	assert.Error(t, err)
	assert.Regexp(t, "no credentials.*OPENAI_API_KEY.*-practice", stderr)

	stdout, _, err := try(false, "-practice")
	require.NoError(t, err)
	assert.Contains(t, stdout, "I ran nothing")

	stdout, stderr, err = try(true)
	require.NoError(t, err, stderr)
	assert.Regexp(t, "(?s)Request A1.*The shell said.*Output: sandbox", stdout)
	assert.NoDirExists(t, filepath.Join(home, ".qwen", "projects"), "transcripts stay in the sandbox")
}
