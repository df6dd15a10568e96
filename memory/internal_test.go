package memory

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
)

func TestEveryPhraseIsInBothLanguages(t *testing.T) {
	verbs, book := regexp.MustCompile(`%.`), reflect.ValueOf(say)
	for i := range book.NumField() {
		name, en, zh := book.Type().Field(i).Name, book.Field(i).Field(0).String(), book.Field(i).Field(1).String()
		assert.NotEmpty(t, en, name)
		assert.NotEmpty(t, zh, name)
		assert.Equal(t, verbs.FindAllString(en, -1), verbs.FindAllString(zh, -1), name)
	}
}

func TestCredentialsAreToldFromTalkOfThem(t *testing.T) {
	// Made up, and put together here so that scanners do not take them for leaks.
	body := strings.Repeat("a1B2", 16)
	for _, text := range []string{
		"the password is hunter2", "the wifi password is correcthorse", "Password: correcthorse", "DB_PASSWORD=letmein", "the password for the staging box is Tr0ub4dor",
		"数据库密码是 abc123456", "密码：８８８８８８", "wifi密码12345678", "root password P@ssw0rd", `{"clientSecret": "` + body[:20] + `"}`,
		"API key: " + body[:16], "令牌为" + body[:12], "AKIA" + strings.ToUpper(body[:16]), "LTAI" + body[:20], "use ghp" + "_" + body[:36],
		"key是sk" + "-" + body[:32], "-----BEGIN OPENSSH " + "PRIVATE KEY-----", "postgres://app:swordfish@db/main", "Bearer " + body[:24],
		"https://example.com/robot/send?access_token=" + body, "SEC" + body, "eyJ" + body[:12] + "." + body[:12] + "." + body[:12],
		"the token is in the vault but the pwd is abc123", "pass\u200bword is hunter2",
	} {
		assert.True(t, looksLikeCredential(text), text)
	}
	for _, text := range []string{
		"the password is in the vault", "the password is rotated every 90 days", "passwords must have 12 characters", "Password: ask Alice",
		"the token limit is 128000", "密码放在保险箱里", "密码是由运维保管的", "the API key is stored in 1Password", "password=$DB_PASSWORD",
		"the secret is /etc/app/secret1.key", "commit 3f786850e387550fdab836ed7e6dc881de23001b broke it", "postgres://app:$PASSWORD@db/main",
		"task-scheduler-production-cluster is ours", "the password is required", "https://example.com:8443/a@b", "max_tokens=4096",
		"the password for staging is in 1Password", "the password is in 1Password", "token expiry is 3600s", "the region is asia-southeast1",
		"the password reset page is /account/reset", "密码在1Password里", "we use sk-learn", "the old password is unchanged", "a password is mandatory",
	} {
		assert.False(t, looksLikeCredential(text), text)
	}
}

// checkParse holds for any text and any fact.
func checkParse(t require.TestingT, text, fact string) {
	doc := newDocument(text)
	gaps, end := map[int]string{}, int32(0)
	for i, it := range doc.items {
		require.LessOrEqual(t, end, it.start)
		gaps[i], end = "", it.end
	}
	for _, line := range strings.FieldsFunc(doc.spliced(gaps), func(r rune) bool { return r == '\r' || r == '\n' }) {
		line, _ = cutCredit(line)
		require.NotRegexp(t, `\pL`, line, "words outside every entry")
	}
	if fact = tidy(fact); gist(fact) == "" {
		return
	}
	entry := Entry{Text: fact, By: channelbase.Member{ID: "bob", Name: "Bob"}}
	after := newDocument(doc.appended([]Entry{entry}))
	require.True(t, strings.HasPrefix(after.text, text))
	require.Len(t, after.items, len(doc.items)+1)
	require.Equal(t, entry, after.items[len(doc.items)].entry())
	require.Equal(t, doc.ids().with(identify("", fact)), after.ids())
}

func TestAnyFactIsReadBackFromAnyFile(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\r\n", "\r", "- ", "* ", "1. ", "# ", "  ", "\t", "```", "---", "word", "周二", "\ufeff", "\u200b", "\u3000", `\`,
		strings.Repeat("long ", 12), " <!-- ", " <!-- qtag ", `{"id":"alice"}`, " -->", ` <!-- qtag {} -->`,
	})
	text := rapid.Map(rapid.SliceOf(pieces), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) { checkParse(t, text.Draw(t, "file"), text.Draw(t, "fact")) })
}

func FuzzParse(f *testing.F) {
	f.Add("# Notes\r\n* one\n  two\n```\nopen", "a fact\n\n- with a list <!-- qtag {} -->")
	f.Fuzz(func(t *testing.T, text, fact string) { checkParse(t, text, fact) })
}

func FuzzReadMerges(f *testing.F) {
	f.Add(`[{"notes": [1, 2], "into": "x"}]`)
	f.Fuzz(func(t *testing.T, answer string) {
		merges, _ := readMerges(channelbase.Outcome{State: channelbase.StateAnswered, Answer: answer}, 3)
		for _, m := range merges {
			require.Subset(t, []int{1, 2, 3}, m.Notes)
			require.NotNil(t, m.Into)
		}
	})
}

func FuzzParseNumbers(f *testing.F) {
	f.Add("第１条, #2 and 3.")
	f.Fuzz(func(t *testing.T, text string) {
		for _, n := range parseNumbers(text) {
			require.GreaterOrEqual(t, n, int64(0))
		}
	})
}
