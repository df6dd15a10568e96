package scheduler

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	secretHeader    = "X-Qwen-Webhook-Secret"
	signatureHeader = "X-Hub-Signature-256"
)

// delivery is an authentic webhook request.
type delivery struct {
	// target names one of the source's. key is empty if a repeat cannot be told.
	target, key string
	// payload is all that the sender wrote.
	payload string
	// ping is GitHub trying a new webhook out.
	ping bool
}

// rejection is the answer to a webhook that starts no turn.
type rejection struct {
	status  int
	Message string `json:"error"`
	Code    string `json:"code"`
	// retry is when it is worth sending again, if it is.
	retry time.Duration
}

func (r *rejection) Error() string { return r.Message }

func reject(status int, code, format string, args ...any) *rejection {
	return &rejection{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// unauthorised is also the answer for an unknown source, so as not to reveal which exist.
func unauthorised() *rejection {
	return reject(http.StatusUnauthorized, "unauthorized", "the webhook's secret or signature is wrong")
}

// readDelivery authenticates a request and takes it apart.
func readDelivery(w http.ResponseWriter, r *http.Request, source WebhookSource) (delivery, error) {
	secret, signature := source.secret(), r.Header.Get(signatureHeader)
	// Digests are compared, so that the time taken does not give the length away.
	if secret == "" || signature == "" && !hmac.Equal(digest([]byte(r.Header.Get(secretHeader))), digest([]byte(secret))) {
		return delivery{}, unauthorised()
	}
	body, err := readBody(w, r)
	if err != nil {
		return delivery{}, err
	}
	if signature == "" {
		return readQwen(r, body)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	if !hmac.Equal([]byte(strings.ToLower(signature)), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return delivery{}, unauthorised()
	}
	return readGitHub(r, body, source)
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := reject(http.StatusRequestEntityTooLarge, "too_large", "a webhook's body is at most %d MiB", MaxWebhookBytes>>20)
	if r.ContentLength > MaxWebhookBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxWebhookBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, badBody("the body could not be read: %v", err)
	}
	return body, nil
}

func badBody(format string, args ...any) *rejection {
	return reject(http.StatusBadRequest, "bad_body", format, args...)
}

// compact checks that a body is JSON, and spares the agent its indentation.
func compact(body []byte) (*bytes.Buffer, error) {
	if !utf8.Valid(body) {
		return nil, badBody("the body is not UTF-8")
	}
	var out bytes.Buffer
	if err := json.Compact(&out, bytes.TrimPrefix(body, []byte("\ufeff"))); err != nil {
		return nil, badBody("the body is not JSON: %v", err)
	}
	return &out, nil
}

func readQwen(r *http.Request, body []byte) (delivery, error) {
	payload, err := compact(body)
	if err != nil {
		return delivery{}, err
	}
	var event struct{ EventType, TargetRef, Title string }
	if json.Unmarshal(payload.Bytes(), &event) != nil {
		return delivery{}, badBody(`the body must be an object in which "eventType", "targetRef" and "title" are strings`)
	}
	for _, field := range [][2]string{{"eventType", event.EventType}, {"targetRef", event.TargetRef}, {"title", event.Title}} {
		if field[1] == "" {
			return delivery{}, badBody("the body needs a %q", field[0])
		}
	}
	d := delivery{target: event.TargetRef, payload: payload.String()}
	if key := r.Header.Get("Idempotency-Key"); key != "" {
		d.key = "key:" + hex.EncodeToString(digest([]byte(key)))
	}
	return d, nil
}

// readGitHub knows a repeat by its body, since the signature covers no header.
func readGitHub(r *http.Request, body []byte, source WebhookSource) (delivery, error) {
	d := delivery{target: r.URL.Query().Get("target"), key: "body:" + hex.EncodeToString(digest(body))}
	if names := slices.Collect(maps.Keys(source.Targets)); len(names) == 1 {
		d.target = cmp.Or(d.target, names[0])
	}
	d.target = cmp.Or(d.target, "default")
	if encoded, isForm := bytes.CutPrefix(body, []byte("payload=")); isForm { // GitHub's default content type
		decoded, err := url.QueryUnescape(string(encoded))
		if err != nil {
			return d, badBody("the form is not valid: %v", err)
		}
		body = []byte(decoded)
	}
	payload, err := compact(body)
	if err != nil {
		return d, err
	}
	event := r.Header.Get("X-Github-Event")
	if d.payload, d.ping = payload.String(), event == "ping"; event != "" {
		// The payload's limit is the body's, so a body that fills it goes without.
		if heading := fmt.Sprintf("GitHub event %.64q\n", event); len(heading)+len(d.payload) <= MaxWebhookBytes {
			d.payload = heading + d.payload
		}
	}
	return d, nil
}
