package console

import (
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/admin"
)

const goodToken = "3f9c1e7a5b2d8046c1a9e3f7"

type headers = map[string]string

// fixture is a server whose API and metrics only say that they were reached.
type fixture struct {
	http.Handler
	config Config
	token  string
	clock  *clockwork.FakeClock
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{token: goodToken, clock: clockwork.NewFakeClock()}
	reached := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	f.config = Config{Token: func() string { return f.token }, API: reached, Metrics: reached, Events: &Feed{}, Clock: f.clock}
	f.config.Events.Close() // so that a stream returns
	var err error
	f.Handler, err = New(f.config)
	require.NoError(t, err)
	return f
}

func (f *fixture) ask(method, path, body string, with ...headers) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for _, more := range with {
		for name, value := range more {
			request.Header.Set(name, value)
		}
	}
	f.ServeHTTP(response, request)
	return response
}

func (f *fixture) session(t *testing.T) (cookie, key headers) {
	response := f.ask(http.MethodPost, "/login", `{"token": " `+goodToken+`\n"}`)
	var body struct{ Key string }
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &body))
	set, err := http.ParseSetCookie(response.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, set.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, set.SameSite)
	return headers{"Cookie": set.Name + "=" + set.Value}, headers{keyHeader: body.Key}
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	f := newFixture(t)
	cookie, key := f.session(t)
	_, otherKey := f.session(t)
	var open []string
	guarded := admin.Routes()
	for _, r := range (&server{f.config}).routes() {
		switch {
		case r.open:
			open = append(open, r.pattern)
		case r.pattern == "/":
			guarded = append(guarded, "GET /anything/else")
		default:
			guarded = append(guarded, r.pattern)
		}
	}
	assert.Equal(t, []string{"GET /healthz", "POST /login", "GET /{$}", "GET /assets/{file}"}, open)
	require.Greater(t, len(guarded), 30)

	for _, pattern := range guarded {
		method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+}`).ReplaceAllString(pattern, "1"), " ")
		for _, credentials := range [][]headers{
			nil, {cookie}, {key}, {cookie, otherKey},
			{{"Authorization": "Bearer"}}, {{"Authorization": "Bearer " + goodToken[1:]}}, {{"Authorization": "Bearer " + goodToken + "0"}},
			{{"Authorization": "Basic " + goodToken}}, {{"Cookie": cookieName + "=" + goodToken}},
		} {
			for _, method := range []string{method, http.MethodHead, http.MethodOptions, http.MethodDelete} {
				response := f.ask(method, path+"?token="+goodToken, "{}", credentials...)
				assert.Equal(t, http.StatusUnauthorized, response.Code, "%s %s with %v", method, path, credentials)
				assert.Empty(t, response.Header().Get("Access-Control-Allow-Origin"))
			}
		}
		for _, credentials := range [][]headers{{cookie, key}, {{"Authorization": "bearer " + goodToken}}} {
			response := f.ask(method, path, "{}", credentials...)
			assert.Contains(t, []int{http.StatusTeapot, http.StatusOK}, response.Code, pattern)
			assert.Equal(t, contentPolicy, response.Header().Get("Content-Security-Policy"))
		}
		for _, elsewhere := range []headers{{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://other.example"}} {
			if method == http.MethodPost {
				assert.Equal(t, http.StatusForbidden, f.ask(method, path, "{}", cookie, key, elsewhere).Code, pattern)
			}
		}
	}
}

func TestASessionEndsWithTimeOrWithItsToken(t *testing.T) {
	f := newFixture(t)
	cookie, key := f.session(t)
	status := func(with ...headers) int { return f.ask(http.MethodGet, "/status", "", with...).Code }
	f.token = "another-" + goodToken
	assert.Equal(t, http.StatusUnauthorized, status(cookie, key))
	f.token = ""
	assert.Equal(t, http.StatusUnauthorized, status(headers{"Authorization": "Bearer "}))
	assert.Equal(t, http.StatusUnauthorized, status(headers{"Cookie": cookieName + "=9999999999", keyHeader: sign("", "9999999999")}))
	assert.Equal(t, http.StatusUnauthorized, f.ask(http.MethodPost, "/login", `{}`).Code)
	f.token = goodToken
	assert.Equal(t, http.StatusTeapot, status(cookie, key))
	f.clock.Advance(sessionLife)
	assert.Equal(t, http.StatusUnauthorized, status(cookie, key))
	assert.Equal(t, http.StatusUnauthorized, status(headers{"Cookie": strings.Replace(cookie["Cookie"], "=", "=9", 1)}, key))
}

func TestACookieSetOverHTTPSIsSecure(t *testing.T) {
	response := newFixture(t).ask(http.MethodPost, "/login", `{"token": "`+goodToken+`"}`, headers{"Origin": "https://example.com"})
	assert.Contains(t, response.Header().Get("Set-Cookie"), "Secure")
}

func TestAWeakTokenIsRefused(t *testing.T) {
	for _, weak := range []string{"", "secret", strings.Repeat("a", 40), "changeme123changeme123", "12345678901234567890", "has a space in it, sadly", "令牌" + goodToken} {
		_, err := New(Config{Token: func() string { return weak }, API: http.NotFoundHandler()})
		assert.ErrorContains(t, err, "openssl rand", weak)
	}
}

func TestHealthIsOpenAndSaysWhatIsWrong(t *testing.T) {
	f := newFixture(t)
	f.config.Health = func(context.Context) []string { return []string{"the store is failing"} }
	f.Handler, _ = New(f.config)
	response := f.ask(http.MethodGet, "/healthz", "")
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.JSONEq(t, `{"ok": false, "problems": ["the store is failing"]}`, response.Body.String())
}

func TestAssetsAreWholeInBothLanguagesAndSelfContained(t *testing.T) {
	f := newFixture(t)
	words := f.ask(http.MethodGet, "/assets/words.js", "").Body.String()
	known, slots := map[string]bool{}, regexp.MustCompile(`\{\d}`)
	for _, entry := range regexp.MustCompile(`(?m)^  (\w+): \[(.*)`).FindAllStringSubmatch(words, -1) {
		english, chinese, both := strings.Cut(entry[2], `", "`)
		assert.True(t, both && !known[entry[1]], entry[0])
		assert.ElementsMatch(t, slots.FindAllString(english, -1), slots.FindAllString(chinese, -1), entry[0])
		known[entry[1]] = true
	}
	files, err := fs.ReadDir(assets, "assets")
	require.NoError(t, err)
	for _, file := range files {
		response := f.ask(http.MethodGet, "/assets/"+file.Name(), "")
		assert.NotEmpty(t, response.Header().Get("Content-Type"), file.Name())
		source := strings.ReplaceAll(response.Body.String(), "http://www.w3.org/2000/svg", "")
		assert.NotRegexp(t, `https?://|innerHTML|insertAdjacentHTML`, source, file.Name())
		for _, use := range regexp.MustCompile(`\bt\("(\w+)"`).FindAllStringSubmatch(source, -1) {
			assert.True(t, known[use[1]], "%s uses %s", file.Name(), use[1])
		}
	}
	assert.Equal(t, http.StatusNotFound, f.ask(http.MethodGet, "/assets/..%2Fconsole.go", "").Code)
}

func FuzzCredentials(f *testing.F) {
	f.Add("Bearer x", cookieName+"=9999999999.x", "00", "room=a&room=b")
	server := newFixture(f)
	f.Fuzz(func(t *testing.T, authorization, cookie, key, query string) {
		readFilter(query)
		if !strings.Contains(authorization, goodToken) {
			response := server.ask(http.MethodGet, "/status", "", headers{"Authorization": authorization, "Cookie": cookie, keyHeader: key})
			assert.Equal(t, http.StatusUnauthorized, response.Code)
		}
	})
}
