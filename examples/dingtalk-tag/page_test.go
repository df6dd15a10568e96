package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/browsertest"
)

var screenshot = flag.String("screenshot", "", "save a picture of the page to this `file`")

// visitor has the page of a sandbox of its own open in Chromium.
type visitor struct {
	t   *testing.T
	tab context.Context
}

func visit(t *testing.T, languages string) visitor {
	v := visitor{t, browsertest.New(t)}
	_, err := chromedp.Call(v.tab, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: languages})
	require.NoError(t, err)
	v.do(chromedp.EmulateViewport(1000, 760), chromedp.Navigate(background(t, command(t))))
	v.see(".idea", "")
	return v
}

func (v visitor) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	require.NoError(v.t, chromedp.Do(v.tab, steps...))
}

func (v visitor) say(text string) {
	v.t.Helper()
	v.do(chromedp.SendKeys("#text", text), chromedp.Click("#send"))
}

// await waits for a change to the page that makes an expression true.
func (v visitor) await(expression string) {
	v.t.Helper()
	_, err := chromedp.Run(v.tab, chromedp.Evaluate[bool](`new Promise((resolve, reject) => {
		setTimeout(() => reject(new Error(document.body.innerText)), 60000);
		const check = () => (`+expression+`) && resolve(true);
		new MutationObserver(check).observe(document, {subtree: true, childList: true, attributes: true});
		check();
	})`, chromedp.EvalAwaitPromise))
	require.NoError(v.t, err, expression)
}

func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find((node) => node.textContent.includes(%q))`, selector, text)
}

func (v visitor) see(selector, text string) {
	v.t.Helper()
	v.await(find(selector, text))
}

// press finds and clicks in one step, since a streaming card is redrawn.
func (v visitor) press(selector, text string) {
	v.t.Helper()
	v.see(selector, text)
	evaluate[bool](v, find(selector, text)+`.click() ?? true`)
}

func evaluate[T any](v visitor, expression string) T {
	v.t.Helper()
	value, err := chromedp.Run(v.tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(v.t, err, expression)
	return value
}

func TestThePageStreamsStopsAndApproves(t *testing.T) {
	t.Parallel()
	v := visit(t, "en-GB,zh")
	v.see("#agent", "not a model")
	v.press(".idea", "streamed")
	v.see(".answer.live li", "on disk")
	v.press(".answer.live button", "Stop")
	v.see(".answer.failed", "")

	v.do(chromedp.SendKeys("#text", "run make deploy\r"))
	v.see(".question.live pre", "make deploy")
	v.press(".member", "Bob")
	v.say("who")
	v.see(".said .reaction", "")
	v.do(chromedp.Click(".question.live .primary"))
	v.see(".question:not(.live)", "approved by Bob")
	v.see(".markdown", "was allowed")
	v.see(".markdown", "You are Bob")
	v.await(`!document.querySelector(".reaction, .live")`)

	rows := evaluate[int](v, `document.querySelectorAll("article").length`)
	v.do(chromedp.Reload())
	v.see(".markdown", "You are Bob")
	v.await(fmt.Sprintf(`document.querySelectorAll("article").length === %d`, rows))
}

func TestThePageKeepsTextAsTextAndCarriesFiles(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)> **loud**`
	v := visit(t, "en")
	v.do(chromedp.SendKeys("#newcomer", "<b>Eve\r"))
	v.say(markup)
	v.see(".said .name", "<b>Eve")
	v.see(".said .bubble", markup)
	v.see(".markdown code", markup)
	assert.Zero(t, evaluate[int](v, `document.querySelectorAll(".bubble img, b, .said strong").length`))

	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 7, 7))))
	for i, file := range []struct{ name, content string }{{"dot.png", picture.String()}, {"notes.html", "<script>alert(1)</script>"}} {
		path := filepath.Join(t.TempDir(), file.name)
		require.NoError(t, os.WriteFile(path, []byte(file.content), 0o600))
		v.do(chromedp.SetUploadFiles("#file", []string{path}))
		v.say(fmt.Sprint("look ", i))
		v.see(".markdown", fmt.Sprintf("look %d.\nYour file was saved", i))
	}
	assert.Equal(t, 7, evaluate[int](v, `(async (p) => (await p.decode(), p.naturalWidth))(document.querySelector(".picture"))`))
	assert.Equal(t, "application/octet-stream", evaluate[string](v, `fetch(document.querySelector(".said .file").href).then((r) => r.headers.get("Content-Type"))`))

	v.press(".idea", "Get a file")
	v.press(".question button", "Approve")
	v.see(".post .file", "README.md")
}

func TestThePageFollowsTheBrowsersLanguage(t *testing.T) {
	t.Parallel()
	v := visit(t, "fr,zh-CN,en")
	v.see("#send", "发送")
	assert.Equal(t, evaluate[[]string](v, `Object.keys(translations.en)`), evaluate[[]string](v, `Object.keys(translations.zh)`))
	v.press(".idea", "需要审批")
	v.press(".question button", "批准")
	v.see(".markdown", "已获准")
}

func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("give -screenshot FILE to renew docs/sandbox.png")
	}
	v := visit(t, "en")
	v.do(chromedp.EmulateViewport(1000, 790))
	v.say("who")
	v.see(".post", "")
	v.press(".member", "Bob")
	v.say("run make deploy ENV=staging")
	v.see(".question.live", "")
	v.see(".answer.live", "")
	v.press(".member", "Alice")
	v.say("remember we ship on Tuesdays")
	v.see(".reaction", "")
	picture, err := chromedp.Run(v.tab, chromedp.CaptureScreenshot())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(*screenshot, picture, 0o644))
}
