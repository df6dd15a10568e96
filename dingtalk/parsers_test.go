package dingtalk

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/adapterkit"
)

func FuzzClick(f *testing.F) {
	f.Add(`{"outTrackId":"qtag-k","userId":"u","content":"{\"cardPrivateData\":{\"params\":{\"form\":{\"choice\":\"1\"}}}}"}`)
	f.Fuzz(func(t *testing.T, data string) {
		if click, err := parseClick(data); err == nil {
			assert.NotEmpty(t, click.User)
			assert.GreaterOrEqual(t, click.Button, 0)
		}
	})
}

func FuzzTablesStillFit(f *testing.F) {
	f.Add("> a | b\n> --- | ---\n> 1 | 2\n\n")
	f.Add("|" + strings.Repeat("heading", 100) + "|\n|-|\n" + strings.Repeat("|1|\n", 200) + "\n")
	f.Add("a\n|b|\n|-|\n|1|\n\n")
	f.Fuzz(func(t *testing.T, unit string) {
		text := strings.Repeat(unit, maxText/max(measure(unit), 64))
		for _, flatten := range []bool{false, true} {
			adapter := &Adapter{config: Config{FlattenTables: flatten}}
			assert.LessOrEqual(t, len(adapterkit.Encode(adapter.fit(text))), maxParam)
		}
	})
}

// This reads addresses, and dials none.
func TestWhichHostsADownloadLinkMayName(t *testing.T) {
	config, err := Config{ClientID: "id", ClientSecret: "secret", APIHost: "http://ding.corp.test", DownloadHosts: []string{" *.Files.Test/ "}}.checked()
	require.NoError(t, err)
	for link, want := range map[string]string{
		"http://b.oss-cn-hangzhou.aliyuncs.com/a%2Fb.file?S=x%2By": "https://b.oss-cn-hangzhou.aliyuncs.com/a%2Fb.file?S=x%2By",
		"https://down.DingTalk.com/a":                              "https://down.DingTalk.com/a",
		"http://ding.corp.test:81/a":                               "http://ding.corp.test:81/a",
		"http://eu.files.test/a":                                   "http://eu.files.test/a",
		"http://wiki.corp.test/a":                                  "",
		"http://192.0.2.1/a":                                       "",
		"https://dingtalk.com.other.test/a":                        "",
		"https://dingtalk.com@other.test/a":                        "",
		"https://otherfiles.test/a":                                "",
		"file://dingtalk.com/a":                                    "",
		"":                                                         "",
	} {
		got, err := config.vetLink(link)
		assert.Equal(t, want, got, link)
		assert.Equal(t, want == "", err != nil, link)
	}
	_, err = Config{ClientID: "id", ClientSecret: "secret", DownloadHosts: []string{""}}.checked()
	assert.ErrorContains(t, err, "Config.DownloadHosts[0]")
}
