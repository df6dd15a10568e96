package gateway_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
	"qtag/internal/qwentest"
)

func TestStateThatQwenCodeWroteImportsWhole(t *testing.T) {
	site, packageDir, cwd := gatewaytest.New(t), qwentest.PackageDir(t), t.TempDir()
	model := qwentest.NewModel(t, func(r qwentest.Request) qwentest.Reply {
		heard := fmt.Sprint(r.Messages)
		return qwentest.Say(fmt.Sprintf("conversation %v, memory %v", strings.Contains(heard, "rhubarb"), strings.Contains(heard, "We ship on Fridays.")))
	})
	env := model.Env(site.Home)
	site.File(".qwen/settings.json", `{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}`)
	writer := exec.CommandContext(site.Context, "node", "testdata/qwenstate.mjs", packageDir, cwd)
	writer.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range env {
		writer.Env = append(writer.Env, name+"="+value)
	}
	output, err := writer.CombinedOutput()
	require.NoError(t, err, string(output))

	env["PATH"] = os.Getenv("PATH")
	file := oneChannel(site, object{"cwd": cwd, "groupPolicy": "pairing", "senderPolicy": "pairing"})
	file["agent"] = object{"command": qwentest.Command(t), "env": env}
	config := configure(t, site, file)
	report, err := gateway.Import(site.Context, config, gateway.ImportOptions{})
	require.NoError(t, err)
	assert.Empty(t, report.Skipped)
	assert.Equal(t, []gateway.Tally{{New: 3}, {New: 3}, {New: 2}, {New: 1}}, tallies(report))
	require.Len(t, report.Disabled, 3)
	assert.Equal(t, "总结昨天的提交", report.Disabled[0].Prompt)
	assert.Equal(t, channelbase.Chat{ID: "cidBob", Kind: channelbase.ChatDirect, Peer: "bob"}, report.Disabled[1].Room.Chat)

	start(t, site, config)
	assert.Equal(t, "conversation true, memory true", site.Ask("cidA+/b==", "What was it?", "conversation"))

	checks, err := gateway.Diagnose(site.Context, config, gateway.DiagnoseOptions{Prompt: true})
	require.NoError(t, err)
	assert.Regexp(t, `ok agent eng qwen.*answered a prompt`, fmt.Sprint(checks))

	report, err = gateway.Import(site.Context, config, gateway.ImportOptions{EnableJobs: true})
	require.NoError(t, err)
	assert.Equal(t, []gateway.Tally{{Before: 3}, {Before: 3}, {Before: 2}, {Before: 1}}, tallies(report))
	require.Len(t, report.Disabled, 1)
	assert.Equal(t, "Check the build", report.Disabled[0].Prompt)
}

// guideExample is a block of settings in one of Qwen Code's guides.
type guideExample struct {
	name, platform string
	content        object
}

func guideExamples(t *testing.T) (examples []guideExample) {
	t.Helper()
	for _, guide := range []string{"dingtalk", "feishu", "overview"} {
		text, err := os.ReadFile(filepath.Join(qwentest.PackageDir(t), "bundled/qc-helper/docs/features/channels", guide+".md"))
		require.NoError(t, err)
		for i, block := range regexp.MustCompile("(?s)```jsonc?\n(.*?)```").FindAllSubmatch(text, -1) {
			example := guideExample{name: fmt.Sprint(guide, i+1), platform: guide}
			kind := regexp.MustCompile(`"type": "(\w+)"`).FindSubmatch(block[1])
			switch {
			case kind != nil:
				example.platform = string(kind[1])
			case guide == "overview" && regexp.MustCompile(`^\{\s*"groups": \{`).Match(block[1]): // It is for any platform.
				example.platform = settings.DingTalk
			}
			if example.platform == settings.DingTalk || example.platform == settings.Feishu {
				require.NoError(t, json.Unmarshal(block[1], &example.content), example.name)
				examples = append(examples, example)
			}
		}
	}
	return examples
}

// asFile does what a guide tells its reader to: it puts a fragment in its place,
// and fills in the credentials that it leaves out and the folder that it makes up.
func (e guideExample) asFile(cwd string) (file, channel object) {
	channel = object{"type": e.platform, "clientId": "$DINGTALK_CLIENT_ID", "clientSecret": "$DINGTALK_CLIENT_SECRET"}
	if e.platform == settings.Feishu {
		channel["clientId"], channel["clientSecret"] = "<your-app-id>", "<your-app-secret>"
	}
	file = e.content
	switch channels, whole := file["channels"].(object); {
	case whole:
		name := slices.Collect(maps.Keys(channels))[0]
		maps.Copy(channel, channels[name].(object))
		channels[name] = channel
	case file["env"] != nil:
		file["channels"] = object{"mine": channel}
	default:
		maps.Copy(channel, file)
		file = object{"channels": object{"mine": channel}}
	}
	if channel["cwd"] != nil {
		channel["cwd"] = cwd
	}
	return file, channel
}

// toFake sends every request to a fake on loopback, whichever host it names.
type toFake struct {
	api, oapi string
	transport http.RoundTripper
}

func (f toFake) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() != "127.0.0.1" {
		fake, err := url.Parse(map[bool]string{true: f.oapi, false: f.api}[strings.HasPrefix(r.URL.Host, "oapi.")])
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.URL.Scheme, r.URL.Host, r.Host = fake.Scheme, fake.Host, fake.Host
	}
	return f.transport.RoundTrip(r)
}

func TestTheExamplesInQwenCodesGuidesStart(t *testing.T) {
	examples := guideExamples(t)
	require.GreaterOrEqual(t, len(examples), 11)
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			site := gatewaytest.New(t)
			file, channel := example.asFile(t.TempDir())
			environ := []string{"HOME=" + site.Home}
			if file["env"] == nil {
				environ = append(environ, "DINGTALK_CLIENT_ID=app-key", "DINGTALK_CLIENT_SECRET=app-secret")
			}
			for _, name := range regexp.MustCompile(`QWEN_CHANNEL_\w+`).FindAllString(fmt.Sprint(file), -1) {
				environ = append(environ, name+"=a-long-enough-shared-secret")
			}
			if port, listens := channel["webhookPort"]; listens {
				free, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
				if err != nil {
					t.Skipf("the guide's port is in use: %v", err)
				}
				require.NoError(t, free.Close())
			}
			loaded, err := settings.Load(site.Write(file), environ)
			require.NoError(t, err)
			startOnFake(t, site, loaded)
		})
	}
}

// startOnFake runs settings until their channel has stored a message from its platform.
func startOnFake(t *testing.T, site *gatewaytest.Site, file *settings.File) {
	t.Helper()
	c := file.Channels[file.Channels.Names()[0]]
	run := func(api, oapi string, client *http.Client) *gateway.Gateway {
		g, err := gateway.New(site.Context, gateway.Config{
			Settings: file, StateDir: site.State, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
			HTTPClient: &http.Client{Transport: toFake{api, oapi, cmp.Or(client.Transport, http.DefaultTransport)}},
		})
		require.NoError(t, err)
		launch(t, g)
		return g
	}
	var g *gateway.Gateway
	if c.Type == settings.DingTalk {
		platform, err := dingtalktest.Start(dingtalktest.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret})
		require.NoError(t, err)
		t.Cleanup(platform.Close)
		g, site.Platform = run(platform.APIHost, platform.OAPIHost, platform.HTTPClient), platform
		require.NoError(t, platform.WaitConnected(site.Context, 1))
		site.Tell(dingtalktest.Message{Group: "a", Text: "hello"})
	} else {
		platform, err := feishutest.Start(feishutest.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret})
		require.NoError(t, err)
		t.Cleanup(platform.Close)
		g = run(platform.APIHost, "", platform.HTTPClient)
		tellFeishu(t, site, platform, c)
	}
	status, err := g.Status(site.Context)
	require.NoError(t, err)
	assert.Equal(t, channelbase.LinkUp, status.Channels[0].Link)
	assert.Equal(t, 1, status.Channels[0].Rooms)
}

func tellFeishu(t *testing.T, site *gatewaytest.Site, platform *feishutest.Platform, c settings.Channel) {
	t.Helper()
	if c.WebhookPort > 0 {
		hook := feishutest.Webhook{URL: fmt.Sprint("http://127.0.0.1:", c.WebhookPort), VerificationToken: c.VerificationToken, EncryptKey: c.EncryptKey}
		for platform.UseWebhook(hook) != nil { // Nothing announces that the port is open.
			require.NoError(t, site.Context.Err())
		}
	} else {
		require.NoError(t, platform.WaitConnected(site.Context, 1))
	}
	said, err := platform.Say(feishutest.Message{Group: "oc_a", Text: "hello"})
	require.NoError(t, err)
	_, err = platform.WaitAck(site.Context, said.Event)
	require.NoError(t, err)
}

func tallies(report gateway.ImportReport) []gateway.Tally {
	return []gateway.Tally{report.Jobs, report.Memory, report.Pairings, report.Sessions}
}
