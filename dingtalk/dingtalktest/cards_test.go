package dingtalktest_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
)

func (r robot) accessToken() string {
	return r.post(r.APIHost+dingtalktest.PathToken, "", `{"appKey":"app","appSecret":"secret"}`).Get("accessToken").Str
}

func TestCardsAreChecked(t *testing.T) {
	const good = `{"cardTemplateId":"` + dingtalktest.AnswerTemplate + `","outTrackId":"c1","callbackType":"STREAM",` +
		`"cardData":{"cardParamMap":{"hasAction":"true"}},"openSpaceId":"dtv1.card//IM_GROUP.ops",` +
		`"imGroupOpenSpaceModel":{},"imGroupOpenDeliverModel":{"robotCode":"app"}}`
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		r.AddGroup("ops")
		r.dial(r.ticket())
		create := func(from, to string) string {
			return r.post(r.APIHost+dingtalktest.PathCard, r.accessToken(), strings.Replace(good, from, to, 1)).Get("code").Str
		}
		assert.Equal(t, "param.templateNotExist", create(".schema", ""))
		assert.Equal(t, "param.outTrackIdEmpty", create("c1", ""))
		assert.Equal(t, "param.openSpaceIdInvalid", create("dtv1.card//", ""))
		assert.Equal(t, "param.cardData", create(`"true"`, "true"))
		assert.Empty(t, r.Cards("ops"))
		assert.Empty(t, create("", ""))
		assert.Equal(t, "param.cardAlreadyExist", create("", ""))
		assert.Len(t, r.Cards("ops"), 1)

		_, err := r.Click(dingtalktest.Click{Card: "c1", Button: 1})
		assert.ErrorContains(t, err, "no button 1")
		_, err = r.Click(dingtalktest.Click{Card: "c1"})
		assert.ErrorIs(t, err, dingtalktest.ErrOffline, "the socket did not subscribe to clicks")
	})
}

func TestMediaIsChecked(t *testing.T) {
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		_, _, err := r.Callback(dingtalktest.Message{Group: "ops", File: &dingtalktest.File{Name: "a.pdf"}})
		require.ErrorContains(t, err, "QuotedFile")
		assert.Equal(t, "invalidParameter.robotCode.downloadCode",
			r.post(r.APIHost+dingtalktest.PathDownload, r.accessToken(), `{"robotCode":"app","downloadCode":"stale"}`).Get("code").Str)

		upload := r.OAPIHost + dingtalktest.PathUpload + "?type=file&access_token="
		assert.EqualValues(t, 40014, r.post(upload+"stale", "", "{}").Get("errcode").Int())
		assert.EqualValues(t, 40035, r.post(upload+url.QueryEscape(r.accessToken()), "", "{}").Get("errcode").Int())
	})
}
