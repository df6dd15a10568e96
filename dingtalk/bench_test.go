package dingtalk

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/internal/adapterkit"
)

// BenchmarkMessage is the adapter's own work in a turn, with no I/O: reading a
// frame, encoding its ack, and measuring, fitting and encoding a short answer.
func BenchmarkMessage(b *testing.B) {
	adapter, err := New(Config{ClientID: "id", ClientSecret: "secret"})
	require.NoError(b, err)
	raw := []byte(`{"specVersion":"1.0","type":"CALLBACK","headers":{"topic":"` + TopicMessages + `","messageId":"f1",` +
		`"contentType":"application/json","time":"1790000000000"},"data":` + strconv.Quote(`{"msgId":"msgA==","msgtype":"text",`+
		`"text":{"content":" deploy status"},"createAt":1790000000000,"conversationId":"cidG1+x==","conversationType":"2",`+
		`"conversationTitle":"Ops","isInAtList":true,"atUsers":[{"dingtalkId":"$:LWCP_v1:$bot"}],"chatbotUserId":"$:LWCP_v1:$bot",`+
		`"senderId":"$:LWCP_v1:$al","senderStaffId":"u1","senderNick":"Alice","sessionWebhookExpiredTime":1790005400000,`+
		`"sessionWebhook":"https://oapi.dingtalk.com/robot/sendBySession?session=s1"}`) + `}`)
	answer := "Deploy is green.\n\n" + strings.Repeat("The **canary** has served traffic for an hour.\n", 10)
	b.ReportAllocs()
	for b.Loop() {
		f, err := parseFrame(string(raw))
		require.NoError(b, err)
		_, err = adapter.Parse(f.data)
		require.NoError(b, err)
		ackTaken().Frame(f.id)
		measure(answer)
		adapterkit.Encode((&Adapter{}).fit(answer))
	}
}
