package feishutest

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"qtag/internal/fakekit"
	"qtag/internal/memnet"
)

// Webhook is where an app has its events posted.
type Webhook struct {
	// URL is the address. Or Handler is served in memory, with no port.
	URL     string
	Handler http.Handler
	// VerificationToken is put in each event. An EncryptKey encrypts and signs it.
	VerificationToken, EncryptKey string

	client *http.Client
}

// UseWebhook challenges an address, as the console does, and if it answers in a
// second posts all later events there.
func (p *Platform) UseWebhook(hook Webhook) error {
	hook.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	if hook.Handler != nil {
		listener := memnet.Listen()
		hook.URL, hook.client = "http://bot.invalid/", listener.Client()
		p.host.Serve(listener, hook.Handler)
	}
	challenge := rand.Text()
	_, body := hook.Seal([]byte(encode(object{"type": "url_verification", "challenge": challenge, "token": hook.VerificationToken})), p.clock.Now())
	status, answer, err := p.call(&hook, http.Header{"Content-Type": {"application/json"}}, body, time.Second)
	if err != nil {
		return err
	}
	if status != http.StatusOK || fakekit.Parse(answer).Get("challenge").Str != challenge {
		return fmt.Errorf("feishutest: the webhook answered its challenge with HTTP %d %q", status, answer)
	}
	p.locked(func() { p.webhook = &hook })
	return nil
}

// Seal returns the request in which Feishu would post an event at a given time.
func (hook Webhook) Seal(payload []byte, at time.Time) (header http.Header, body []byte) {
	header = http.Header{"Content-Type": {"application/json"}}
	if hook.EncryptKey == "" {
		return header, payload
	}
	padding := aes.BlockSize - len(payload)%aes.BlockSize
	data := bytes.Join([][]byte{[]byte(rand.Text()[:aes.BlockSize]), payload, bytes.Repeat([]byte{byte(padding)}, padding)}, nil)
	key := sha256.Sum256([]byte(hook.EncryptKey))
	block, _ := aes.NewCipher(key[:]) // The size is right.
	cipher.NewCBCEncrypter(block, data[:aes.BlockSize]).CryptBlocks(data[aes.BlockSize:], data[aes.BlockSize:])
	sealed := encode(object{"encrypt": base64.StdEncoding.EncodeToString(data)})

	timestamp, nonce := strconv.FormatInt(at.Unix(), 10), rand.Text()
	header.Set("X-Lark-Request-Timestamp", timestamp)
	header.Set("X-Lark-Request-Nonce", nonce)
	header.Set("X-Lark-Signature", fmt.Sprintf("%x", sha256.Sum256([]byte(timestamp+nonce+hook.EncryptKey+sealed))))
	return header, []byte(sealed)
}

func (p *Platform) deliverByWebhook(hook *Webhook, d *delivery) error {
	sent := p.clock.Now()
	header, body := hook.Seal(d.payload, sent)
	status, answer, err := p.call(hook, header, body, ackTime)
	if err == nil {
		p.locked(func() { p.acked(d, sent, status, answer) })
	}
	return err
}

func (p *Platform) call(hook *Webhook, header http.Header, body []byte, patience time.Duration) (status int, answer []byte, err error) {
	ctx, cancel := context.WithCancel(p.host.Open)
	defer cancel()
	defer p.clock.AfterFunc(patience, cancel).Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return 0, nil, fmt.Errorf("feishutest: Webhook.URL: %w", err)
	}
	request.Header = header
	response, err := hook.client.Do(request)
	if err != nil {
		return 0, nil, fmt.Errorf("%w: %w", ErrOffline, err)
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxBody))
	return response.StatusCode, answer, err
}
