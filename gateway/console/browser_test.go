package console_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/internal/browsertest"
	"qtag/internal/gatewaytest"
	"qtag/store"
	"qtag/store/sqlite"
	"qtag/store/storetest"
)

type object = gatewaytest.Object

const (
	token  = "3f9c1e7a5b2d8046c1a9e3f7"
	markup = `<img src=x onerror="document.title='broken'">`
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// desk is a browser on the console of a whole gateway, which a host has mounted under a prefix.
type desk struct {
	*gatewaytest.Site
	t      *testing.T
	tab    context.Context
	url    string
	client *admin.Client
}

// newDesk uses SQLite, with some history, unless it is given a database.
func newDesk(t *testing.T, database object) *desk {
	d := &desk{t: t, tab: browsertest.New(t), Site: gatewaytest.New(t)}
	file, err := settings.Load(d.Write(object{
		"admin": object{"token": token}, "store": database, "timezone": "UTC", "budget": object{"unit": "tokens", "limit": 20_000},
		"channels": object{"eng": d.Channel(object{
			"groupPolicy": "allowlist", "groups": object{"cidRelease": object{}, "cidOnCall": object{}, "cidData": object{}, "cidOdd": object{}},
			"senderPolicy": "allowlist", "allowedUsers": []string{"alice"},
		})},
	}), []string{"HOME=" + d.Home})
	require.NoError(t, err)
	config := gateway.Config{Settings: file, StateDir: d.State, MountsAdmin: true, Logger: slog.New(slog.DiscardHandler)}
	if database == nil {
		seed(t, config)
	}
	g, err := gateway.New(d.Context, config)
	require.NoError(t, err)

	mux := http.NewServeMux()
	mux.Handle("/ops/qtag/", http.StripPrefix("/ops/qtag", g.Admin()))
	host, direct := httptest.NewServer(mux), httptest.NewServer(g.Handler())
	d.url, d.client = host.URL+"/ops/qtag/", &admin.Client{HTTP: direct.Client(), URL: direct.URL}
	ctx, stop := context.WithCancel(d.Context)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, g.Run(ctx)) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		host.Close()
		direct.Close()
	})
	require.NoError(t, d.WaitConnected(d.Context, 1))
	return d
}

// seed stores what would take days to come about: a fortnight's spend, and an answer that was given up on.
func seed(t *testing.T, config gateway.Config) {
	g, err := gateway.New(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, g.Close())
	db, err := sqlite.Open(t.Context(), config.StateDir)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error {
		err := tx.Do(`INSERT INTO qtag_outbox (channel, chat, priority, turn, purpose, post, created_at, attempts, failed_at, last_error, body)
			VALUES ('eng', 'cidData', 1, 0, 'answer', 'p', $1, 9, $1, 'the platform answered 503', '{"text": "The nightly load is <b>done</b>."}')`, store.Millis(time.Now()))
		for i := 0; i < 13*7 && err == nil; i++ {
			day, room := i/7, i%7
			title := []string{"Release crew", "值班群", "Data platform", "Payments", "Mobile", "Search", "Docs"}[room]
			chat := []string{"cidRelease", "cidOnCall", "cidData", "a", "b", "c", "d"}[room]
			err = tx.Do(`INSERT INTO qtag_spend VALUES ($1, 'eng', $2, 'alice', $3, 'Alice', $4, 0, 0, 0, 0)`,
				time.Now().UTC().AddDate(0, 0, -1-day).Format(time.DateOnly), chat, title, (3+(day*5+room*3)%7)*2000/(room+1))
		}
		return err
	}))
}

func (d *desk) do(steps ...chromedp.Action[chromedp.Void]) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.tab, 30*time.Second)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		require.NoError(d.t, err, "the page shows: %s", eval[string](d, `document.body.innerText`))
	}
}

func eval[T any](d *desk, script string) T {
	d.t.Helper()
	value, err := chromedp.Run(d.tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(d.t, err)
	return value
}

// until waits for a condition, which it checks at each change of the page.
func (d *desk) until(condition string) {
	d.t.Helper()
	d.do(chromedp.Evaluate[chromedp.Void](`new Promise((resolve) => {
		const check = () => (`+condition+`) && resolve(observer.disconnect());
		const observer = new MutationObserver(check);
		observer.observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
		check();
	})`, chromedp.EvalAwaitPromise))
}

func (d *desk) see(selector, words string) {
	d.t.Helper()
	d.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((node) => node.textContent.includes(%q))`, selector, words))
}

// press uses the keyboard alone.
func (d *desk) press(selector string) {
	d.t.Helper()
	d.until(fmt.Sprintf(`(document.querySelector(%[1]q)?.focus(), document.activeElement.matches(%[1]q))`, selector))
	d.do(chromedp.KeyEvent(kb.Enter))
}

func (d *desk) confirm(key string) {
	d.t.Helper()
	d.press(fmt.Sprintf(`[data-key^=%q]`, key))
	d.press(`dialog [type=submit]`)
	d.until(`!document.querySelector("dialog")`)
}

func (d *desk) open(page, query string) {
	d.t.Helper()
	eval[chromedp.Void](d, fmt.Sprintf(`document.querySelector("main > div")?.removeAttribute("id");
		location.hash = %q; dispatchEvent(new Event("hashchange"))`, page+"?"+query))
	d.see("#page-"+page, "")
}

func (d *desk) signIn() {
	d.t.Helper()
	d.do(chromedp.Navigate(d.url), chromedp.SendKeys(chromedp.CSS("#token"), token+kb.Enter))
	d.see("#live", "Live")
}

// shoot saves a picture in the folder that QTAG_TEST_SCREENSHOTS names, if any.
func (d *desk) shoot(name string) {
	if folder := os.Getenv("QTAG_TEST_SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(d.tab, chromedp.CaptureScreenshot())
		require.NoError(d.t, err)
		require.NoError(d.t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
}

func (d *desk) say(group, title, sender, text string) {
	d.t.Helper()
	d.Tell(dingtalktest.Message{Group: group, Title: title, Sender: sender, Nick: map[string]string{"alice": "Alice", "bob": "Bob"}[sender], Text: text})
}

func TestAnOperatorsDayInABrowser(t *testing.T) {
	d := newDesk(t, nil)
	d.do(chromedp.EmulateViewport(1280, 760))
	d.signIn()
	// The steps follow on from one another, so that they share one browser.
	for _, step := range []func(*desk){
		roomsAppearLive, whyExplainsARefusal, anApprovalRunsTheTool, anAnswerIsSentAgain, aPauseDeclinesTurns, jobsAreManaged,
		memoryKeepsAConcurrentChange, spendIsCharted, auditIsSearchedAndVerified, chatTextStaysText, chineseAndDark,
	} {
		step(d)
	}
}

func roomsAppearLive(d *desk) {
	d.see("main", "No room has spoken yet")
	d.say("cidData", "Data platform", "alice", "hello")
	d.say("cidNew", "Hack week", "alice", "hello")
	d.say("cidOnCall", "值班群", "alice", "hello")
	d.say("cidRelease", "Release crew", "alice", "hello")
	d.Hear("cidRelease", "hello")
	d.say("cidRelease", "Release crew", "bob", "hello")
	d.say("cidRelease", "Release crew", "alice", "do:shell make deploy ENV=staging")
	d.say("cidRelease", "Release crew", "alice", "and then?")
	d.see("tr", "1 waiting")
	d.see("tr", "the group's id is not a key of groups")
	d.see("nav", "Approvals1")
	d.shoot("rooms")
	d.do(chromedp.SendKeys(chromedp.CSS("[name=search]"), "ＨＡＣＫ"+kb.Enter))
	d.until(`document.querySelectorAll("tbody tr").length === 1`)
	d.see("tbody", "Hack week")
}

func whyExplainsARefusal(d *desk) {
	eval[chromedp.Void](d, `document.activeElement.blur()`)
	// Unlike a keyboard, chromedp types the slash even though the page has taken the key.
	d.do(chromedp.KeyEvent("/" + kb.Backspace + "release" + kb.Enter))
	d.see("h1", "Which room?")
	d.press("tbody a")
	d.see("tr", "the sender is not in allowedUsers")
	d.see("#findings", "waits for a vote")
	d.shoot("why")
}

func anApprovalRunsTheTool(d *desk) {
	d.press(`nav [data-key=approvals]`)
	d.see("#page-approvals pre", "make deploy ENV=staging")
	d.shoot("approvals")
	d.confirm("approve ")
	d.Hear("cidRelease", "ran: true")
	d.say("cidOnCall", "值班群", "alice", "do:shell make clean")
	d.see("pre", "make clean")
	d.confirm("deny ")
	d.Hear("cidOnCall", "ran: false")
	d.see("main", "No request is waiting")
}

func anAnswerIsSentAgain(d *desk) {
	d.open("undelivered", "")
	d.see("td", "The nightly load is <b>done</b>.")
	d.shoot("undelivered")
	d.confirm("resend ")
	d.Hear("cidData", "The nightly load")
	d.see("main", "No message was given up on")
}

func aPauseDeclinesTurns(d *desk) {
	d.open("system", "")
	d.confirm("pause")
	d.see(".notice", "Paused: everything")
	d.shoot("system")
	d.say("cidData", "Data platform", "alice", "anyone?")
	d.open("why", "about=cidData")
	d.see("tr", "Declined")
	d.see("#findings", "console paused everything")
	d.see("#findings", "got no reply")
	d.open("system", "")
	d.confirm("pause")
	d.see("main", "Nothing is paused")
}

func jobsAreManaged(d *desk) {
	d.open("jobs", "channel=eng&room=cidRelease")
	d.press(`[data-key=add-job]`)
	d.do(chromedp.SendKeys(chromedp.CSS("[name=prompt]"), "List the open blockers"), chromedp.SendKeys(chromedp.CSS("[name=when]"), "never"+kb.Enter))
	d.see("dialog .notice", "")
	d.shoot("dialog")
	eval[chromedp.Void](d, `document.querySelector("[name=when]").value = "0 9 * * 1-5"`)
	d.press("dialog [type=submit]")
	d.until(`!document.querySelector("dialog")`)
	d.confirm("run ")
	d.Hear("cidRelease", "List the open blockers")
	d.see("td .badge", "OK")
	d.shoot("jobs")
	d.confirm("disable ")
	d.see("td", "Disabled")
	d.confirm("cancel ")
	d.see("main", "There are no jobs")
}

func memoryKeepsAConcurrentChange(d *desk) {
	room := admin.MemoryRef{Place: admin.Place{Room: "cidRelease"}}
	stored := func() string {
		memory, err := admin.ReadMemory.Call(d.Context, d.client, room)
		require.NoError(d.t, err)
		return memory.Content
	}
	d.open("memory", "channel=eng&room=cidRelease")
	d.see("h1", "Release crew")
	d.do(chromedp.SendKeys(chromedp.CSS("#memory"), "- We ship on Fridays."))
	_, err := admin.WriteMemory.Call(d.Context, d.client, admin.MemoryWrite{MemoryRef: room, Content: "Bob owns the changelog."})
	require.NoError(d.t, err)
	d.press(`[data-key=save]`)
	d.see("#toasts", "Not saved")
	d.see("#conflict", "Bob owns the changelog.")
	d.shoot("memory")
	assert.NotContains(d.t, stored(), "Fridays")

	d.open("rooms", "")
	d.open("memory", "room=Release+crew")
	d.see("#conflict", "Bob owns the changelog.")
	assert.Equal(d.t, "- We ship on Fridays.", eval[string](d, `document.querySelector("#memory").value`), "a draft outlasts a visit elsewhere")
	d.press(`[data-key^=merged]`)
	d.press(`[data-key=save]`)
	d.see("#toasts", "Saved.")
	assert.Contains(d.t, stored(), "We ship on Fridays.")
}

func spendIsCharted(d *desk) {
	d.open("spend", "")
	d.see(".legend", "Other rooms")
	d.see("main", "Whole gateway")
	d.shoot("spend")
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	d.press(`.chart [data-key="` + yesterday + `"]`)
	d.see("h2", "Rooms on "+yesterday)
	d.see("tr", "Payments")
}

func auditIsSearchedAndVerified(d *desk) {
	d.open("audit", "")
	d.confirm("verify")
	d.see("#proof", "The trail is whole")
	d.see("tr", "delivery.resent")
	d.shoot("audit")
	d.do(chromedp.SendKeys(chromedp.CSS("[name=text]"), "make clean"+kb.Enter))
	d.until(`document.querySelector("tbody") && [...document.querySelectorAll("tbody tr")].every((row) => row.textContent.includes("make clean"))`)
}

func chatTextStaysText(d *desk) {
	d.Tell(dingtalktest.Message{Group: "cidOdd", Title: markup, Nick: markup, Text: "do:shell echo " + markup})
	_, err := admin.AddJob.Call(d.Context, d.client, admin.NewJob{Place: admin.Place{Room: "cidOdd"}, When: "@in 30m", Prompt: markup, Label: markup})
	require.NoError(d.t, err)
	for _, page := range []string{"approvals", "rooms", "why", "jobs", "memory", "spend", "audit"} {
		d.open(page, map[string]string{"why": "about=cidOdd"}[page])
		d.see("main", markup)
		assert.Zero(d.t, eval[int](d, `document.querySelectorAll("main img").length`), page)
	}
	assert.Equal(d.t, "TypeError", eval[string](d, `try { document.body.innerHTML = "<b>"; "" } catch (error) { error.name }`), "no script can make markup of a string")
}

func chineseAndDark(d *desk) {
	d.open("why", "about=cidRelease")
	d.do(chromedp.SendKeys(chromedp.CSS("[name=theme]"), "D"))
	d.press("#language")
	d.see("tr", "发送者不在 allowedUsers 中")
	d.see("#live", "实时")
	assert.Equal(d.t, "rgb(17, 19, 24)", eval[string](d, `getComputedStyle(document.body).backgroundColor`))
	d.shoot("dark")
	d.do(chromedp.EmulateViewport(420, 800))
	assert.True(d.t, eval[bool](d, `document.documentElement.scrollWidth <= innerWidth`), "a phone needs no sideways scrolling")
	d.shoot("phone")
}

func TestASessionServesOnlyTheConsolesOwnPages(t *testing.T) {
	d := newDesk(t, nil)
	d.do(chromedp.Navigate(d.url), chromedp.SendKeys(chromedp.CSS("#token"), "not-the-token"+kb.Enter))
	d.see("[role=alert]", "not the admin token")
	d.shoot("login")
	d.signIn()
	assert.Empty(t, eval[string](d, `document.cookie`))
	cookies, err := chromedp.Call(d.tab, network.GetCookies, network.GetCookiesParams{})
	require.NoError(t, err)
	require.Len(t, cookies.Cookies, 1)
	assert.Equal(t, "/ops/qtag", cookies.Cookies[0].Path)

	// Another port of the same host is the same site, so the browser does send the cookie.
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>hello") }))
	defer neighbour.Close()
	d.do(chromedp.Navigate(neighbour.URL))
	assert.Equal(t, "rejected rejected", eval[string](d, fmt.Sprintf(`Promise.allSettled([
		fetch(%[1]q + "status", {credentials: "include"}),
		fetch(%[1]q + "workspace/pause", {credentials: "include", method: "POST", mode: "no-cors", body: "{}"}),
	]).then((all) => all.map((one) => one.status).join(" "))`, d.url)))
	status, err := admin.GetStatus.Call(d.Context, d.client, admin.None{})
	require.NoError(t, err)
	assert.Empty(t, status.Pauses)

	d.do(chromedp.Navigate(d.url))
	d.press(`[data-key=sign-out]`)
	d.see(".login", "Admin token")
	cookies, err = chromedp.Call(d.tab, network.GetCookies, network.GetCookiesParams{})
	require.NoError(t, err)
	assert.Empty(t, cookies.Cookies)
}

func TestReplicasAreShownWithTheirRooms(t *testing.T) {
	d := newDesk(t, object{"url": storetest.PostgresURL(t)})
	d.Ask("cidData", "hello", "hello")
	replicas, err := admin.ListReplicas.Call(d.Context, d.client, admin.None{})
	require.NoError(t, err)
	require.Len(t, replicas, 1)
	assert.Equal(t, 1, replicas[0].Rooms)
	others, err := admin.ListRooms.Call(d.Context, d.client, admin.RoomQuery{Owner: "another"})
	require.NoError(t, err)
	assert.Empty(t, others)

	d.signIn()
	d.open("system", "")
	d.see("tr", "This one")
	d.shoot("replicas")
	d.press(`a[href*="owner="]`)
	d.see("#page-rooms td", replicas[0].ID)
	for page, words := range map[string]string{"undelivered": "No message was given up on", "spend": "cidData", "audit": "task.requested"} {
		d.open(page, "")
		d.see("main", words)
	}
}
