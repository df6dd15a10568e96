//go:build linux

package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/internal/e2e"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// memoryCap bounds all the private memory that qtag maps, resident or not.
	memoryCap     = 512 * mib
	webhookSecret = "the-webhook-secret"
)

// capped is a qtag of its own for one limit, under the memory cap.
type capped struct {
	*site
	feishu feishu
	qtag   *e2e.Process
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		name string
		try  func(*capped)
	}{
		{"DingTalk frame", (*capped).dingTalkFrame}, {"Feishu frame", (*capped).feishuFrame}, {"junk", (*capped).junk},
		{"webhook body", (*capped).webhookBody}, {"text", (*capped).text}, {"attachment", (*capped).attachment},
		{"agent's line", (*capped).agentLine}, {"waiting turns", (*capped).waitingTurns},
		{"jobs", (*capped).jobs}, {"job's prompt", (*capped).jobPrompt},
		{"memory write", (*capped).memoryWrite}, {"memory file", (*capped).memoryFile}, {"parts of an answer", (*capped).parts},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := startCapped(t)
			c.try(s)
			s.Ask("cidOther", "do:talk after", "done after")
			s.feishu.ask("oc_other", "do:talk after", "done after")
			t.Logf("peak memory: %.0f MiB", mebibytes(memoryOf(t, s.qtag.PID).VmHWM))
			s.qtag.Stop()
		})
	}
}

const room = "cidRoom"

func startCapped(t *testing.T) *capped {
	s := &capped{site: newSite(t)}
	s.feishu = s.addFeishu()
	source := object{"secret": webhookSecret, "targets": object{"team": object{"chatId": room, "isGroup": true}}}
	s.configure(object{"webhookListen": "127.0.0.1:0", "memory": object{"distillEvery": 0}, "channels": object{
		"dingtalk": s.Channel(object{"webhooks": object{"sources": object{"ci": source}}}), "feishu": s.feishu.channel(),
	}})
	s.qtag = s.run()
	awaitConnected(s.qtag, "feishu")
	limit(t, s.qtag.PID, unix.RLIMIT_DATA, memoryCap)
	return s
}

// dingTalkFrame pads each frame with space, so that only its size is at fault.
func (s *capped) dingTalkFrame() {
	push := func(text string, size int) {
		_, data, err := s.Callback(dingtalktest.Message{Group: room, Text: text})
		require.NoError(s.t, err)
		quoted, err := json.Marshal(data)
		require.NoError(s.t, err)
		frame := fmt.Sprintf(`{"type":"CALLBACK","headers":{"topic":"/v1.0/im/bot/messages/get","messageId":%q},"data":%s`, text, quoted)
		require.NoError(s.t, s.PushRaw([]byte(frame+strings.Repeat(" ", size-len(frame)-1)+"}")))
	}
	push("do:talk under", 4*mib)
	s.Hear(room, "done under")
	push("do:talk over", 4*mib+1)
	s.Hear(room, "4 MiB")
	s.qtag.AwaitLog("over the limit of 4 MiB")
	assert.Zero(s.t, s.diary.count("run", "over"))
}

func (s *capped) feishuFrame() {
	push := func(text string, size int) {
		_, event := s.feishu.Callback(feishutest.Message{Group: "oc_room", Text: text})
		frame := feishutest.Fragment(text, 0, 1, append(event, strings.Repeat(" ", size-len(event))...))
		frame.Payload = frame.Payload[:size-(len(frame.Bytes())-size)]
		require.Len(s.t, frame.Bytes(), size)
		require.NoError(s.t, s.feishu.PushFrame(frame))
	}
	push("do:talk under", 4*mib)
	s.feishu.hear("oc_room", "done under")
	push("do:talk over", 4*mib+1)
	s.qtag.AwaitLog("a Feishu frame is over the limit of 4 MiB")
	assert.Zero(s.t, s.diary.count("run", "over"))
}

func (s *capped) junk() {
	for junk, cause := range map[string]string{
		"\xff\x00 not JSON": "JSON", `{"headers":{}}`: "it has no type", strings.Repeat("[", mib): "bytes=" + strconv.Itoa(mib),
	} {
		require.NoError(s.t, s.PushRaw([]byte(junk)))
		assert.Contains(s.t, s.qtag.AwaitLog(cause), "malformed DingTalk frame")
	}
	require.NoError(s.t, s.feishu.PushRaw([]byte("\xff\xff\xff")))
	assert.Contains(s.t, s.qtag.AwaitLog("a Feishu frame is unreadable"), "error=")
	require.NoError(s.t, s.feishu.PushFrame(feishutest.Fragment("junk", 0, 1, []byte("not JSON"))))
	assert.Contains(s.t, s.qtag.AwaitLog("a Feishu event is unreadable"), "JSON")
	s.Ask(room, "do:babble now", "babbled")
	s.qtag.AwaitLog("a line is not a JSON-RPC message")
}

func (s *capped) webhookBody() {
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(s.qtag.AwaitLog("receiving webhooks"))
	post := func(size int) (status int, reply string) {
		body := padded(`{"eventType":"failed","targetRef":"team","title":"A build","payload":"`, `"}`, size)
		request, err := http.NewRequestWithContext(s.Context, http.MethodPost, "http://"+address+"/channels/dingtalk/webhooks/ci", strings.NewReader(body))
		require.NoError(s.t, err)
		request.Header.Set("X-Qwen-Webhook-Secret", webhookSecret)
		request.Header.Set("Expect", "100-continue") // Or an early refusal races with the upload.
		response, err := (&http.Transport{ExpectContinueTimeout: e2e.Patience, DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(s.t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(s.t, err)
		return response.StatusCode, string(text)
	}
	s.AddGroup(room)
	status, reply := post(4 * mib)
	require.Equal(s.t, http.StatusAccepted, status, reply)
	s.Hear(room, "Noted.")
	status, reply = post(4*mib + 1)
	assert.Equal(s.t, http.StatusRequestEntityTooLarge, status)
	assert.Contains(s.t, reply, "4 MiB")
}

func (s *capped) text() {
	const order = "do:count it "
	whole := fmt.Sprint("counted ", 256*kib-len(order))
	s.Ask(room, padded(order, "", 256*kib), whole)
	s.Ask(room, padded(order, "", 256*kib+1), "the limit is 256 KiB")
	s.feishu.ask("oc_room", padded(order, "", 256*kib), whole)
	s.feishu.ask("oc_room", padded(order, "", 256*kib+1), "the limit is 256 KiB")
}

func (s *capped) attachment() {
	content := make([]byte, 100*mib+1)
	send := func(content []byte) {
		s.Tell(dingtalktest.Message{Group: room, Text: "do:weigh it", QuotedFile: &dingtalktest.File{Name: "dump.bin", Content: content}})
	}
	send(content[:100*mib])
	s.Hear(room, fmt.Sprint("weighed ", 100*mib))
	send(content)
	s.Hear(room, "over the limit of 100 MiB")
	s.Hear(room, "there is no file")
	kept, err := filepath.Glob(filepath.Join(s.State, "rooms", "*", "*", "files", "*"))
	require.NoError(s.t, err)
	assert.Len(s.t, kept, 1, "no part of the refused file is kept")
	assert.Less(s.t, memoryOf(s.t, s.qtag.PID).VmHWM, uint64(100*mib), "a file is streamed")
}

func (s *capped) agentLine() {
	s.Ask(room, fmt.Sprint("do:line ", 32*mib), "a long line")
	s.Ask("cidOver", fmt.Sprint("do:line ", 32*mib+1), "The agent failed")
	why, err := s.operate("why", "cidOver")
	require.NoError(s.t, err)
	assert.Contains(s.t, why, "limit of 32 MiB")
	s.Ask("cidOver", "do:talk again", "done again")
}

func (s *capped) waitingTurns() {
	s.Ask(room, "do:hold on", "/approve")
	for i := range 100 {
		s.Tell(dingtalktest.Message{Group: room, Text: fmt.Sprint("do:talk n", i+1)})
	}
	s.Ask(room, "do:talk over", "100 requests are already waiting")
	s.Ask("cidOther", "do:talk meanwhile", "done meanwhile")
	s.Ask(room, "/approve", "done n100 ")
	for i, post := range s.posts(room)[len(s.posts(room))-100:] {
		assert.Equal(s.t, fmt.Sprintf("done n%d in run 1", i+1), post.Text)
	}
	assert.Zero(s.t, s.diary.count("run", "over"))
}

const scheduleLater = `/schedule "@in 1d" `

func (s *capped) jobs() {
	for i := range 50 {
		assert.Contains(s.t, s.Ask(room, fmt.Sprintf("%slabel=job%02d report", scheduleLater, i), fmt.Sprintf("job%02d", i)), "Scheduled")
	}
	s.Ask(room, scheduleLater+"one more", "50 jobs, which is the limit")
	s.Ask("cidElsewhere", scheduleLater+"one more", "Scheduled")
}

// jobPrompt uses characters of three bytes, since the limit counts characters.
func (s *capped) jobPrompt() {
	s.Ask(room, scheduleLater+strings.Repeat("字", 8000), "已创建")
	assert.Contains(s.t, s.Ask(room, scheduleLater+strings.Repeat("字", 8001), "8001"), "8000")
}

// memoryWrite uses the API, since neither a message nor an argument can be so long.
func (s *capped) memoryWrite() {
	s.Ask(room, "do:talk first", "done first")
	connection, err := gateway.Connect(s.Context, s.State)
	require.NoError(s.t, err)
	defer connection.Close()
	write := func(size int) (admin.RoomMemory, error) {
		return admin.WriteMemory.Call(s.Context, connection.Client, admin.MemoryWrite{
			MemoryRef: admin.MemoryRef{Place: admin.Place{Room: room}}, Content: padded("a long fact ", "", size),
		})
	}
	stored, err := write(mib)
	require.NoError(s.t, err)
	assert.True(s.t, stored.Changed)
	_, err = write(mib + 1)
	assert.ErrorContains(s.t, err, "the limit is 1024 KiB")
	s.Ask(room, "do:talk next", "done next")
}

// memoryFile is filled as a person would, in an editor.
func (s *capped) memoryFile() {
	s.Ask(room, "/remember fact A", "fact A")
	files, err := filepath.Glob(filepath.Join(s.State, "memory", "*", "*", "QWEN.md"))
	require.NoError(s.t, err)
	require.Len(s.t, files, 1)
	size := func() int {
		info, err := os.Stat(files[0])
		require.NoError(s.t, err)
		return int(info.Size())
	}
	before := size()
	s.Ask(room, "/remember fact B", "fact B")
	entry := size() - before

	var text strings.Builder
	for i := 0; text.Len() < 16*mib-kib; i++ {
		fmt.Fprintf(&text, "- Service number %d is deployed from the main branch by team %d, and its dashboard is watched on weekdays.\n", i, i%97)
	}
	const forItsNumber = 8
	require.NoError(s.t, os.WriteFile(files[0], []byte(padded(text.String()+"- ", "\n", 16*mib-entry-forItsNumber)), 0o600))
	assert.Contains(s.t, s.Ask(room, "/remember fact C", "fact C"), "Remembered")
	s.Ask(room, "/remember fact D", "memory is full (16 MiB)")
	assert.InDelta(s.t, 16*mib-forItsNumber, size(), forItsNumber)
	s.Ask(room, "who deploys service 4242? do:talk next", "done next")
}

// parts has paragraphs of which one fills more than half a message.
func (s *capped) parts() {
	s.Ask(room, "do:paragraphs 20", "paragraph 20 ")
	s.Ask(room, "do:talk next", "done next")
	assert.Len(s.t, s.posts(room), 20+1)

	s.Ask("cidOver", "do:paragraphs 21", "too long for the chat")
	last, err := s.WaitPost(s.Context, "cidOver", 20+1)
	require.NoError(s.t, err)
	assert.NotNil(s.t, last.File, "the whole follows as a file")
}
