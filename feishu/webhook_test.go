package feishu_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/feishu"
	"qtag/feishu/feishutest"
)

func (w *world) startWebhook(token, key string) feishutest.Webhook {
	w.config.HostOwnsSocket, w.config.VerificationToken, w.config.EncryptKey = true, token, key
	w.start()
	hook := feishutest.Webhook{Handler: w.adapter, VerificationToken: "console-token", EncryptKey: key}
	require.NoError(w.t, w.UseWebhook(hook))
	return hook
}

func (w *world) request(header http.Header, body []byte) (status int, reply string) {
	request, recorder := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header, request.ContentLength = header, -1
	w.adapter.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.String()
}

func TestTheWebhookTakesEventsAndClicksWithEitherSecret(t *testing.T) {
	for _, secrets := range [][2]string{{"console-token", "key"}, {"console-token", ""}, {"", "key"}} {
		prepare(t, func(t *testing.T, w *world) {
			w.startWebhook(secrets[0], secrets[1])
			w.edit(func(r *record) { r.before = func(context.Context, string) error { return errors.New("disk full") } })
			said := w.say(message{Group: ops, Text: "hello"})
			pass(2 * time.Hour)
			w.edit(func(r *record) { r.before = nil })
			pass(6 * time.Hour)
			assert.Equal(t, []int{500, 500, 500, 500, 200}, w.acks(said.Event), "the last retry is no replay")
			assert.Equal(t, []string{"hello"}, w.texts())

			out, card := question()
			event := must(w.Click(feishutest.Click{Card: must(w.adapter.PostCard(t.Context(), out, card)), Button: "Allow"}))
			assert.Equal(t, "已收到", must(w.WaitAck(t.Context(), event)).Toast)
			pass(time.Second)
			assert.Len(t, w.seen().clicks, 1)
		})
	}
}

func TestForgeriesAllGetOneReplyAndDoNotDisplaceTheRealEvent(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		hook := w.startWebhook("console-token", "key")
		_, payload := w.Callback(message{Text: "real"})
		header, body := hook.Seal(payload, time.Now())
		refused := func(header http.Header, body []byte) {
			t.Helper()
			status, reply := w.request(header, body)
			assert.Equal(t, http.StatusUnauthorized, status)
			assert.Equal(t, "unauthorized\n", reply)
		}
		refused(nil, body)
		refused(header, payload)
		refused(header, append(bytes.Clone(body), ' '))
		refused(header, []byte(`{"encrypt":"AAAA"}`))
		refused(header, nil)
		refused(nil, []byte(`{"type":"url_verification","challenge":"c","token":"console-token"}`))
		refused(feishutest.Webhook{EncryptKey: "other"}.Seal(payload, time.Now()))
		refused(hook.Seal(bytes.Replace(payload, []byte("console-token"), []byte("guess"), 1), time.Now()))
		refused(hook.Seal([]byte(`{"type":"url_verification","challenge":"c","token":"guess"}`), time.Now()))
		refused(hook.Seal([]byte("junk"), time.Now()))
		refused(hook.Seal(payload, time.Now().Add(-9*time.Hour)))
		refused(header, make([]byte, 4<<20+1))
		assert.Empty(t, w.texts())
		assert.NotContains(t, w.seen().log, "console-token")

		for range 2 {
			status, _ := w.request(header, body)
			assert.Equal(t, http.StatusOK, status)
		}
		assert.Equal(t, []string{"real"}, w.texts(), "a prompt replay does nothing")
		pass(9 * time.Hour)
		refused(header, body)
		refused(hook.Seal(payload, time.Now()))
	})
}

func TestTheWebhookIsShutWithoutASecret(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, payload := w.Callback(message{Text: "hello"})
		status, _ := w.request(nil, payload)
		assert.Equal(t, http.StatusUnauthorized, status)
	})
}

// logLines lets a test outside virtual time wait for a line of the log.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestRunServesTheWebhookOnItsAddress(t *testing.T) {
	w, lines := newWorld(t, feishutest.Config{}), make(logLines, 1)
	w.config.WebhookAddr, w.config.EncryptKey, w.config.Logger = "127.0.0.1:0", "key", slog.New(slog.NewTextHandler(lines, nil))
	w.launch()
	_, address, _ := strings.Cut(strings.TrimSpace(<-lines), "address=")
	second := w.config
	second.WebhookAddr = address
	assert.ErrorContains(t, must(feishu.New(second)).Run(t.Context(), &inbox{}), "Config.WebhookAddr")

	// A busy machine can miss Feishu's deadlines, so the request has none.
	_, payload := w.Callback(message{Text: "hello"})
	stored := make(chan struct{})
	w.edit(func(r *record) { r.before = func(context.Context, string) error { close(stored); return nil } })
	header, body := feishutest.Webhook{EncryptKey: "key"}.Seal(payload, time.Now())
	request := must(http.NewRequest(http.MethodPost, "http://"+address+"/any/path", bytes.NewReader(body)))
	request.Header = header
	response, err := w.HTTPClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.NotEqual(t, http.StatusUnauthorized, response.StatusCode)
	<-stored

	require.NoError(t, w.stop())
	assert.Equal(t, []string{"hello"}, w.texts())
	assert.Zero(t, w.connections())
}
