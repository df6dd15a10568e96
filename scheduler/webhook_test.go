package scheduler_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/scheduler"
)

const (
	hookPath   = "/channels/test/webhooks/ci"
	hookSecret = "a long shared secret"
	qwenBody   = `{"eventType": "ci_failed", "targetRef": "ops", "title": "Build failed", "payload": {"chatId": "other"}}`
)

func withWebhook(w *world) {
	w.settings.Webhooks.Sources = map[string]scheduler.WebhookSource{"ci": {
		Secret: hookSecret, Targets: map[string]scheduler.WebhookTarget{"ops": {ChatID: ops.ID, IsGroup: new(true), SenderID: "webhook:ci"}},
	}}
}

// post sends a body of unstated length, with headers in pairs.
func (w *world) post(path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, io.NopCloser(strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	w.jobs.Webhooks().ServeHTTP(response, request)
	return response
}

func (w *world) postQwen(body string, headers ...string) *httptest.ResponseRecorder {
	return w.post(hookPath, body, append(headers, "x-qwen-webhook-secret", hookSecret)...)
}

func signed(body string, headers ...string) []string {
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	return append(headers, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
}

func TestAnAcceptedWebhookSurvivesACrashAndReachesItsTarget(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(time.Second)
		response := w.postQwen(qwenBody)
		assert.Equal(t, http.StatusAccepted, response.Code)
		assert.JSONEq(t, `{"accepted": true, "turn": "T1"}`, response.Body.String())
		w.Crash()
		assert.Equal(t, http.StatusServiceUnavailable, w.postQwen(qwenBody).Code, "what is not stored is not accepted")
		w.Start()
		assert.Equal(t, "done", w.Next(ops))
		assert.Empty(t, w.Platform.Posts(other.ID))

		trusted, untrusted, _ := strings.Cut(w.Agent.Turns()[0].Prompt.Text, "untrusted")
		assert.Contains(t, trusted, `[Webhook "ci"]`)
		assert.NotContains(t, trusted, "Build failed")
		assert.Contains(t, untrusted, "Build failed")
	}, withWebhook, func(w *world) { w.rules.SenderPolicy = channelbase.AdmitAllowlist })
}

func TestARepeatedWebhookRunsOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const push = `{"ref": "refs/heads/main"}`
		var senders sync.WaitGroup
		for _, delivery := range []string{"1", "2", "3", "4"} {
			senders.Go(func() {
				assert.Equal(t, http.StatusAccepted, w.postQwen(qwenBody, "Idempotency-Key", "build-7").Code)
				assert.Equal(t, http.StatusAccepted, w.post(hookPath, push, signed(push, "X-GitHub-Delivery", delivery, "Idempotency-Key", delivery)...).Code)
			})
		}
		senders.Wait()
		w.postQwen(qwenBody, "Idempotency-Key", "build-8")
		w.pass(time.Minute)
		assert.Len(t, w.Agent.Turns(), 3)

		w.refuse(paused)
		assert.Contains(t, w.postQwen(qwenBody, "Idempotency-Key", "build-7").Body.String(), `"repeat":true`)
	}, withWebhook)
}

func TestGitHubsOwnBodiesAreTaken(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Equal(t, http.StatusOK, w.post(hookPath, `{"zen": "hi"}`, signed(`{"zen": "hi"}`, "X-GitHub-Event", "ping")...).Code)
		form := "payload=" + url.QueryEscape(`{"action": "opened", "title": "修复 a+b"}`)
		assert.Equal(t, http.StatusAccepted, w.post(hookPath+"/?target=ops", form, signed(form, "X-GitHub-Event", "issues")...).Code)
		w.pass(time.Minute)
		require.Len(t, w.Agent.Turns(), 1)
		assert.Contains(t, w.Agent.Turns()[0].Prompt.Text, "GitHub event \"issues\"\n"+`{"action":"opened","title":"修复 a+b"}`)
	}, withWebhook)
}

func TestABadWebhookStartsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		ofSize := func(size int) string {
			return strings.Replace(qwenBody, "other", strings.Repeat("x", size-len(qwenBody)+len("other")), 1)
		}
		huge := ofSize(scheduler.MaxWebhookBytes + 1)
		for status, responses := range map[int][]*httptest.ResponseRecorder{
			http.StatusUnauthorized: {
				w.post(hookPath, qwenBody),
				w.post(hookPath, qwenBody, "x-qwen-webhook-secret", hookSecret+"x"),
				w.post(hookPath, qwenBody+" ", signed(qwenBody)...),
				w.post(hookPath, qwenBody, "X-Hub-Signature-256", "sha256="),
				w.post("/channels/test/webhooks/unknown", qwenBody),
				w.post("/channels/unknown/webhooks/ci", qwenBody, "x-qwen-webhook-secret", hookSecret),
			},
			http.StatusBadRequest:            {w.postQwen(`{"eventType"`), w.postQwen(`[]`), w.postQwen(`{"eventType": "x", "targetRef": "ops"}`), w.postQwen("\"\xff\"")},
			http.StatusNotFound:              {w.postQwen(strings.Replace(qwenBody, `"ops"`, `"other"`, 1)), w.post(hookPath+"?target=other", `{}`, signed(`{}`)...)},
			http.StatusRequestEntityTooLarge: {w.postQwen(huge), w.post(hookPath, huge, signed(huge)...)},
		} {
			for i, response := range responses {
				assert.Equal(t, status, response.Code, "case %d: %s", i, response.Body)
			}
		}
		assert.Zero(t, w.rows("qtag_inbox"))
		assert.Equal(t, http.StatusAccepted, w.postQwen(ofSize(scheduler.MaxWebhookBytes)).Code)
	}, withWebhook)
}

func TestAWebhookIsToldWhyAndWhenToTryAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		expect := func(status int, reason channelbase.Reason, retry string) {
			t.Helper()
			response := w.postQwen(qwenBody)
			assert.Equal(t, status, response.Code)
			assert.Contains(t, response.Body.String(), reason)
			assert.Equal(t, retry, response.Header().Get("Retry-After"))
		}
		webhooks := w.settings.Webhooks
		w.set(scheduler.Settings{Webhooks: webhooks, Proactive: scheduler.Proactive{AllowGroups: []channelbase.ChatID{}}})
		expect(http.StatusForbidden, scheduler.ReasonNotAllowed, "")

		w.set(scheduler.Settings{Webhooks: webhooks})
		w.slowly(time.Minute)
		for range channelbase.MaxWaiting + 1 {
			require.Equal(t, http.StatusAccepted, w.postQwen(qwenBody).Code)
			w.pass(0)
		}
		expect(http.StatusTooManyRequests, channelbase.ReasonQueueFull, "60")
		assert.Len(t, w.seen(scheduler.EventWebhookRefused), 2)
	}, withWebhook)
}

func TestAWebhookWaitsOutQuietHoursAndACrash(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, title := range []string{"first", "second", "first"} {
			response := w.postQwen(strings.Replace(qwenBody, "Build", title, 1), "Idempotency-Key", title)
			assert.Equal(t, http.StatusAccepted, response.Code)
			assert.Contains(t, response.Body.String(), `"waiting":"quiet_hours"`)
		}
		w.Crash()
		w.Start()
		w.pass(time.Hour - time.Second)
		assert.Empty(t, w.Agent.Turns())
		w.pass(time.Second)
		w.postQwen(qwenBody, "Idempotency-Key", "first")
		w.pass(time.Hour)
		require.Len(t, w.Agent.Turns(), 2)
		assert.Contains(t, w.Agent.Turns()[0].Prompt.Text, "first failed")
		assert.Len(t, w.seen(scheduler.EventWebhookHeld), 2)
		assert.Zero(t, w.rows("qtag_held_webhooks"))
	}, withWebhook, func(w *world) { w.settings.QuietHours = scheduler.QuietHours{Start: "22:00", End: "09:00"} })
}

func TestAQueuedWebhookOutlivesAPause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(time.Minute)
		w.postQwen(qwenBody)
		w.postQwen(strings.Replace(qwenBody, "Build", "second", 1))
		w.pass(time.Second)
		w.refuse(paused)
		w.pass(time.Hour)
		w.refuse(nil)
		w.postQwen(strings.Replace(qwenBody, "Build", "third", 1))
		w.pass(time.Hour)
		require.Len(t, w.Agent.Turns(), 3)
		assert.Contains(t, w.Agent.Turns()[1].Prompt.Text, "second failed")
	}, withWebhook)
}

func TestHeldWebhooksAreLimitedAndGivenUpWithAReason(t *testing.T) {
	for reason, end := range map[channelbase.Reason]func(*world){
		channelbase.ReasonExpired: func(w *world) { w.clock.jump(33 * day) },
		scheduler.ReasonNotAllowed: func(w *world) {
			w.set(scheduler.Settings{Webhooks: w.settings.Webhooks, Proactive: scheduler.Proactive{AllowGroups: []channelbase.ChatID{}}})
		},
		"source_removed": func(w *world) { w.set(scheduler.Settings{}); w.refuse(nil) },
	} {
		simulate(t, func(t *testing.T, w *world) {
			w.refuse(paused)
			for range 50 {
				require.Equal(t, http.StatusAccepted, w.postQwen(qwenBody).Code)
			}
			assert.Equal(t, http.StatusTooManyRequests, w.postQwen(qwenBody).Code)
			end(w)
			w.pass(time.Minute)
			refused := w.seen(scheduler.EventWebhookRefused)
			require.Len(t, refused, 51)
			assert.Equal(t, reason, refused[50].Reason)
			assert.Empty(t, w.Agent.Turns())
		}, withWebhook)
	}
}

func TestAWebhookThatIsAlwaysDeclinedAtItsStartIsGivenUp(t *testing.T) {
	decline := channelbase.Hooks{Admit: func(_ context.Context, turn *channelbase.Turn) error {
		if turn.ID == 0 {
			return nil
		}
		return paused
	}}
	simulate(t, func(t *testing.T, w *world) {
		w.postQwen(qwenBody)
		w.pass(2 * time.Minute)
		assert.Less(t, len(w.seen(scheduler.EventWebhookHeld)), 30)
		w.clock.jump(33 * day)
		w.pass(time.Minute)
		assert.Len(t, w.seen(scheduler.EventWebhookRefused), 1)
		assert.Zero(t, w.rows("qtag_held_webhooks"))
	}, withWebhook, func(w *world) {
		w.configure = func(_ *scheduler.Config, channel *channelbase.Config) {
			channel.Features = append(channel.Features, decline)
		}
	})
}
