package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
	"qtag/store/sqlite"
)

type object = gatewaytest.Object

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func configure(t *testing.T, site *gatewaytest.Site, file object) gateway.Config {
	t.Helper()
	loaded, err := settings.Load(site.Write(file), []string{"HOME=" + site.Home, "APP_SECRET=" + site.ClientSecret})
	require.NoError(t, err)
	return gateway.Config{Settings: loaded, StateDir: site.State, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func oneChannel(site *gatewaytest.Site, more object) object {
	return object{"channels": object{"eng": site.Channel(more)}}
}

// start runs a gateway until stop is called or the test ends.
func start(t *testing.T, site *gatewaytest.Site, config gateway.Config) (g *gateway.Gateway, stop func()) {
	t.Helper()
	sockets := len(dingtalktest.Seen[dingtalktest.Connected](site.Platform))
	g, err := gateway.New(site.Context, config)
	require.NoError(t, err)
	stop = launch(t, g)
	require.NoError(t, site.WaitConnected(site.Context, sockets+1))
	return g, stop
}

func launch(t *testing.T, g *gateway.Gateway) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- g.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}

func TestSettingsReachTheRoomAndTheAgent(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, object{
		"clientSecret": "$APP_SECRET", "instructions": "Be brief.", "atSender": true,
		"groupPolicy": "allowlist", "groups": object{"a": object{}, "b": object{"instructions": "Be thorough."}},
		"agent": object{"env": object{"TEAM": "red"}},
	})
	file["env"] = object{"OPENAI_MODEL": "declared", "UNRELATED": "kept back"}
	start(t, site, configure(t, site, file))

	assert.Contains(t, site.Ask("a", "hello", "hello"), "Be brief.")
	assert.Contains(t, site.Ask("b", "hello", "hello"), "Be thorough.")
	assert.Equal(t, []string{"alice"}, dingtalktest.Seen[dingtalktest.Post](site.Platform)[0].Mentions)
	site.Ask("a", "do:getenv TEAM", "(red)")
	site.Ask("a", "do:getenv OPENAI_MODEL", "(declared)")
	site.Ask("a", "do:getenv UNRELATED", "()")
	site.Ask("b", "do:getenv APP_SECRET", "()")
}

func TestTheAgentIsKeptFromCredentials(t *testing.T) {
	site := gatewaytest.New(t)
	file := oneChannel(site, nil)
	file["env"] = object{"OTHER_TOKEN": "another-services-token"}
	start(t, site, configure(t, site, file))

	site.Ask("a", "do:read "+filepath.Join(site.Home, "etc", "settings.json"), "read: false")
	site.Ask("b", "do:read "+filepath.Join(site.Home, ".qwen", "oauth_creds.json"), "read: false")
	assert.NotContains(t, site.Ask("c", "repeat another-services-token", "repeat"), "another-services-token")
}

func TestAWorkspaceMayHoldNothingPrivate(t *testing.T) {
	for cwd, holds := range map[string]string{"~/var": "state", "~/etc": "settings.json", "~/.qwen": ".qwen"} {
		site := gatewaytest.New(t)
		site.State = filepath.Join(site.Home, "var", "state")
		site.File(".qwen/settings.json", "{}")
		_, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, object{"groups": object{"g": object{"cwd": cwd}}})))
		assert.Regexp(t, `line \d+: channels.eng.groups.g.cwd: the workspace .* contains .*`+holds, err)
	}
}

func TestAWorkspaceMayHoldSettingsWithNoCredential(t *testing.T) {
	site := gatewaytest.New(t)
	g, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, object{"cwd": "~/etc", "clientSecret": "$APP_SECRET"})))
	require.NoError(t, err)
	require.NoError(t, g.Close())
}

func TestStateIsNeverQwenCodes(t *testing.T) {
	site := gatewaytest.New(t)
	site.State = filepath.Join(site.Home, ".qwen", "channels")
	_, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, nil)))
	require.ErrorContains(t, err, "Qwen Code's own folder")
	assert.NoDirExists(t, site.State)
}

func TestChannelsWithEqualAgentSettingsShareAnAgent(t *testing.T) {
	site := gatewaytest.New(t)
	g, err := gateway.New(t.Context(), configure(t, site, object{"channels": object{
		"a": site.Channel(object{"clientId": "a", "excludeTools": []string{"x", "y"}}),
		"b": site.Channel(object{"clientId": "b", "excludeTools": []string{"y", "x"}}),
		"c": site.Channel(object{"clientId": "c"}),
		"d": site.Channel(object{"clientId": "d", "allowMcpServers": []string{}}),
		"e": site.Channel(object{"clientId": "e", "agent": object{"askMode": "careful"}}),
	}}))
	require.NoError(t, err)
	defer g.Close()
	status, err := g.Status(t.Context())
	require.NoError(t, err)
	var shared [][]string
	for _, agent := range status.Agents {
		shared = append(shared, agent.Channels)
	}
	assert.Equal(t, [][]string{{"a", "b"}, {"c"}, {"d"}, {"e"}}, shared)
}

func TestARateThatIsLeftOutStaysThePlatforms(t *testing.T) {
	site := gatewaytest.New(t)
	g, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, object{"sendRate": object{"perSecond": 5}})))
	require.NoError(t, err)
	defer g.Close()
	assert.Equal(t, channelbase.SendRate{PerSecond: 5, PerChatPerMinute: 20}, g.Channel("eng").Capabilities().SendRate)
}

// logged tells of each log line that holds some words.
type logged struct {
	words string
	lines chan string
}

func (l logged) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l logged) Write(line []byte) (int, error) {
	if strings.Contains(string(line), l.words) {
		l.lines <- string(line)
	}
	return len(line), nil
}

func TestOneChannelsFailureLeavesTheOthers(t *testing.T) {
	site := gatewaytest.New(t)
	config := configure(t, site, object{"channels": object{"bad": site.Channel(object{"clientId": "unknown"}), "good": site.Channel(nil)}})
	log := logged{"the channel has stopped", make(chan string, 1)}
	config.Logger = log.logger()
	g, _ := start(t, site, config)

	assert.Contains(t, <-log.lines, "channel=bad")
	site.Ask("a", "still here", "still here")
	status, err := g.Status(t.Context())
	require.NoError(t, err)
	assert.Contains(t, status.Channels[0].Problem, "rejected the client id or secret")
	assert.Equal(t, channelbase.LinkUp, status.Channels[1].Link)
}

func TestRunFailsWhenNoChannelIsLeft(t *testing.T) {
	site := gatewaytest.New(t)
	g, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, object{"clientSecret": "wrong"})))
	require.NoError(t, err)
	require.ErrorIs(t, g.Run(site.Context), dingtalk.ErrCredentials)
}

func TestStoppingLetsARunningTurnFinish(t *testing.T) {
	site := gatewaytest.New(t)
	config, started := configure(t, site, oneChannel(site, nil)), make(chan struct{})
	config.Features = []channelbase.Feature{channelbase.Hooks{Observe: func(event channelbase.Event) {
		if event.Kind == channelbase.EventUsage {
			close(started)
		}
	}}}
	_, stop := start(t, site, config)
	site.Tell(dingtalktest.Message{Group: "a", Text: "do:linger"})
	<-started
	stop()
	assert.Len(t, dingtalktest.Seen[dingtalktest.Post](site.Platform), 1)
	site.Hear("a", "finished")
}

func TestASecondGatewayNamesTheFirst(t *testing.T) {
	site := gatewaytest.New(t)
	config := configure(t, site, oneChannel(site, nil))
	start(t, site, config)
	_, err := gateway.New(t.Context(), config)
	var inUse *sqlite.InUseError
	require.ErrorAs(t, err, &inUse)
	assert.Contains(t, inUse.Holder, fmt.Sprint("pid ", os.Getpid()))
	assert.True(t, isRunning(t, site), "the first keeps its socket")
}

func isRunning(t *testing.T, site *gatewaytest.Site) bool {
	t.Helper()
	connection, err := gateway.Connect(site.Context, site.State)
	require.NoError(t, err)
	defer connection.Close()
	status, err := admin.GetStatus.Call(site.Context, connection.Client, admin.None{})
	require.NoError(t, err)
	return status.Running
}

func TestTheControlSocketSurvivesLongPathsAndCrashes(t *testing.T) {
	site := gatewaytest.New(t)
	folder := strings.Repeat("long", 40)
	site.State = filepath.Join(site.Home, folder)
	site.File(folder+"/control/qtag.sock", "left by a crash")
	_, stop := start(t, site, configure(t, site, oneChannel(site, nil)))
	assert.True(t, isRunning(t, site))
	stop()
	assert.NoDirExists(t, filepath.Join(site.State, "control"))
	site.File(folder+"/control/qtag.sock", "left by a crash")
	assert.False(t, isRunning(t, site))
}

func TestTheProxySettingCarriesPlatformCalls(t *testing.T) {
	site, asked := gatewaytest.New(t), make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case asked <- r.Method + " " + r.Host:
		default:
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()
	file := oneChannel(site, object{"apiHost": "https://platform.invalid"})
	file["proxy"] = proxy.URL
	g, err := gateway.New(t.Context(), configure(t, site, file))
	require.NoError(t, err)
	defer launch(t, g)()
	assert.Equal(t, "CONNECT platform.invalid:443", <-asked)
}

func TestTheAPIRefusesWhatItDoesNotUnderstand(t *testing.T) {
	site := gatewaytest.New(t)
	g, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, nil)))
	require.NoError(t, err)
	defer g.Close()
	for request, want := range map[string]string{
		"GET /workspace/rooms":                          "200 []",
		"GET /workspace/rooms?chanel=eng":               `400 {"error":"there is no parameter \"chanel\""}`,
		"GET /workspace/rooms?channel=ops":              `404 {"error":"no channel is called`,
		"GET /workspace/why?about=x&limit=many":         `400 {"error":"the parameter limit cannot be`,
		`POST /workspace/pairings/approve {"cod":"x"}`:  `400 {"error":"the request's body`,
		`POST /workspace/pairings/approve {"code":"x"}`: "404",
		"POST /workspace/approvals/A7/deny":             `404 {"error":"there is no request A7"}`,
		"GET /workspace/approvals/A7/approve":           "405",
	} {
		parts, reply := append(strings.Fields(request), ""), httptest.NewRecorder()
		g.Handler().ServeHTTP(reply, httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2])))
		assert.Contains(t, fmt.Sprint(reply.Code, " ", reply.Body), want, request)
	}
}
