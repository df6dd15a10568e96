package gateway_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
)

const adminToken = "3f9c1e7a5b2d8046c1a9e3f7"

func TestTheAdminServerListensWhereItIsTold(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, nil)
	file["admin"] = object{"listen": "127.0.0.1:0", "token": adminToken}
	config, log := configure(t, site, file), logged{"admin server is listening", make(chan string, 1)}
	config.Logger = log.logger()
	_, stop := start(t, site, config)
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(<-log.lines)
	open := func(path, token string) (int, io.Reader) {
		request, err := http.NewRequestWithContext(site.Context, http.MethodGet, url+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.StatusCode, response.Body
	}

	_, stream := open("/events?room=a", adminToken)
	assert.NotContains(t, site.Ask("a", "say "+adminToken, "say "), adminToken)
	events := bufio.NewScanner(stream)
	for !strings.Contains(events.Text(), "delivery.done") {
		require.True(t, events.Scan())
	}
	_, body := open("/metrics", adminToken)
	figures, err := io.ReadAll(body)
	require.NoError(t, err)
	for _, line := range []string{`qtag_tokens_total{channel="eng",kind="input"} 400`, `qtag_link_up{channel="eng"} 1`, `qtag_agent_up{channels="eng"} 1`} {
		assert.Contains(t, string(figures), line)
	}
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/": http.StatusOK, "/status": http.StatusUnauthorized} {
		status, _ := open(path, "")
		assert.Equal(t, want, status, path)
	}

	stop()
	for events.Scan() {
		assert.NotContains(t, events.Text(), adminToken)
	}
	assert.NoError(t, events.Err(), "a stream is ended, rather than cut when patience runs out")
}

func TestHealthNamesTheKindOfTroubleAndNothingMore(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, nil)
	file["admin"] = object{"token": adminToken}
	config := configure(t, site, file)
	config.MountsAdmin = true
	g, err := gateway.New(site.Context, config)
	require.NoError(t, err)
	require.NoError(t, g.Close())
	response := httptest.NewRecorder()
	g.Admin().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.JSONEq(t, `{"ok": false, "problems": ["a platform's link is stopped", "the database cannot be reached"]}`, response.Body.String())
}

func TestTheAdminServerIsOffUnlessAskedForAndNeedsAGoodToken(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, nil)
	config := configure(t, site, file)
	g, err := gateway.New(site.Context, config)
	require.NoError(t, err)
	assert.Nil(t, g.Admin())
	require.NoError(t, g.Close())
	config.MountsAdmin = true
	_, err = gateway.New(site.Context, config)
	assert.ErrorContains(t, err, "admin.token: is required")

	for want, keys := range map[string]object{
		"admin.token: is required":      {"listen": "127.0.0.1:0"},
		"admin.token: must be at least": {"listen": "127.0.0.1:0", "token": "hunter2"},
		"admin.listen: must be a host":  {"listen": "8788", "token": adminToken},
	} {
		file["admin"] = keys
		_, err := settings.Load(site.Write(file), nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAReloadChangesTheTokenAtOnceAndTheAddressLater(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, nil)
	file["admin"] = object{"listen": "127.0.0.1:0", "token": adminToken}
	g, _ := start(t, site, configure(t, site, file))
	file["admin"] = object{"listen": "localhost:0", "token": "new-" + adminToken}
	report, err := g.Apply(site.Context, configure(t, site, file).Settings)
	require.NoError(t, err)
	assert.Equal(t, []settings.Path{"admin.listen"}, report.NeedRestart)
	for token, want := range map[string]int{adminToken: http.StatusUnauthorized, "new-" + adminToken: http.StatusOK} {
		request, response := httptest.NewRequest(http.MethodGet, "/status", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		g.Admin().ServeHTTP(response, request)
		assert.Equal(t, want, response.Code)
	}
}
