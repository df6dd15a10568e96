package feishu

import (
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/feishu/feishutest"
	"qtag/internal/adapterkit"
)

// Feishu's own SDK wrote these.
const (
	pingBytes = "08001000180720002a0c0a0474797065120470696e6732003a004a00"
	dataBytes = "08011002180720012a0d0a047479706512056576656e742a100a0a6d6573736167655f696412026d312a080a0373756d1201312a080a0373657112013032003a0042027b7d4a00"
	encrypted = "MDEyMzQ1Njc4OWFiY2RlZoFBnV/SmMdYVwwcs0cTFAOX4Iv+LPkWSGwpP96Ho6x0zlloGMI0UQljLcX1qSSt/zaa/J7tawtX1YvXH+xsP3o="
)

const sampleEvent = `{"schema":"2.0","header":{"event_id":"e1","event_type":"im.message.receive_v1","create_time":"1790000000000",` +
	`"token":"vt","app_id":"cli_1","tenant_key":"tk"},"event":{"sender":{"sender_id":{"open_id":"ou_al","union_id":"on_al"},` +
	`"sender_type":"user","tenant_key":"tk"},"message":{"message_id":"om_1","chat_id":"oc_1","chat_type":"group",` +
	`"create_time":"1790000000000","message_type":"text","content":"{\"text\":\"@_user_1 deploy status\"}","mentions":[` +
	`{"key":"@_user_1","id":{"open_id":"ou_bot"},"name":"Tag","mentioned_type":"bot","tenant_key":"tk"}]}}}`

func TestFramesMatchTheVendorsBytes(t *testing.T) {
	for encoded, want := range map[string]frame{
		pingBytes: {service: 7, headers: []header{{"type", "ping"}}},
		dataBytes: {
			seqID: 1, logID: 2, service: 7, method: methodData, payload: "{}",
			headers: []header{{"type", "event"}, {"message_id", "m1"}, {"sum", "1"}, {"seq", "0"}},
		},
	} {
		assert.Equal(t, encoded, hex.EncodeToString(want.encode()))
		raw, _ := hex.DecodeString(encoded + "7801" + "7d01020304") // With two unknown fields.
		got, err := decodeFrame(raw)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		_, err = decodeFrame(raw[2:])
		assert.ErrorContains(t, err, "required")
	}
}

func TestDecryptionAndSignatureMatchTheVendors(t *testing.T) {
	plain, err := decrypt("qtag-key", encrypted)
	require.NoError(t, err)
	assert.JSONEq(t, `{"challenge":"c1","token":"vt","type":"url_verification"}`, plain)
	body := `{"encrypt":"` + encrypted + `"}`
	assert.Equal(t, "cc5eab8fd494313d870814753b7a0ed5eef6e09f6fcdb259da3722dab67af066", signature("1700000000", "n1", "qtag-key", []byte(body)))

	adapter, err := New(Config{ClientID: "id", ClientSecret: "secret", VerificationToken: "vt", EncryptKey: "qtag-key"})
	require.NoError(t, err)
	recorder := httptest.NewRecorder()
	adapter.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
	assert.JSONEq(t, `{"challenge":"c1"}`, recorder.Body.String())
}

func piece(id string, seq, sum int, payload string) *frame {
	return &frame{payload: payload, headers: []header{{"message_id", id}, {"sum", strconv.Itoa(sum)}, {"seq", strconv.Itoa(seq)}}}
}

func TestFragmentsJoinInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces, sets := rapid.SliceOfN(rapid.String(), 2, 8).Draw(t, "pieces"), fragments{}
		order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6, 7}[:len(pieces)]).Draw(t, "order")
		order = slices.Insert(order, 0, order[0]) // One comes twice.
		for i, seq := range order {
			event, complete, err := sets.add(piece("m", seq, len(pieces), pieces[seq]), time.Time{})
			require.NoError(t, err)
			require.Equal(t, i == len(order)-1, complete)
			require.True(t, !complete || event == strings.Join(pieces, ""))
		}
		require.Empty(t, sets)
	})
}

func TestWaitingFragmentsAreBoundedAndExpire(t *testing.T) {
	now := time.Now()
	for _, payload := range []string{"x", strings.Repeat("x", 3<<20)} {
		sets := fragments{}
		var err error
		for i := 0; err == nil; i++ {
			_, _, err = sets.add(piece(strconv.Itoa(i), 0, 2, payload), now)
		}
		assert.LessOrEqual(t, len(sets), maxPartialSets)
		assert.LessOrEqual(t, sets.size(), maxPartialSize)
		_, _, err = sets.add(piece("0", 1, 2, strings.Repeat("x", 4<<20)), now)
		assert.ErrorContains(t, err, "4 MiB")
		_, _, err = sets.add(piece("1", 1, 3, ""), now)
		assert.ErrorContains(t, err, "numbered")
		_, complete, _ := sets.add(piece("2", 1, 2, ""), now.Add(time.Minute))
		assert.False(t, complete)
		assert.Len(t, sets, 1)
	}
}

func TestRecentKeepsTheNewestAndIsBounded(t *testing.T) {
	r := newRecent[int]()
	for i := range 5 * generationSize {
		r.put(strconv.Itoa(i), i)
	}
	value, _ := r.get(strconv.Itoa(4*generationSize - 1))
	assert.Equal(t, 4*generationSize-1, value)
	assert.Equal(t, 2*generationSize, len(r.young)+len(r.old))
}

func wireSize(text string) int {
	return len(adapterkit.Encode(string(postForm(text).content))) - len(adapterkit.Encode(string(postForm("").content)))
}

func TestMeasureIsTheSizeOnTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.String(),
			rapid.SampledFrom([]string{"<at ", "<", "[a]", "(b)", "](", "\n", `"`, `\`, "\xff", "\u2028", "\x7f", "`"}))).Draw(t, "pieces"), "")
		if !strings.Contains(text, "!") { // The channel defuses images first.
			require.LessOrEqual(t, wireSize(fit(text)), measure(text))
		}
		plain := strings.NewReplacer("<", "", "]", "").Replace(text)
		require.Equal(t, wireSize(fit(plain)), measure(plain))
	})
}

func FuzzFrame(f *testing.F) {
	for _, seed := range []string{pingBytes, dataBytes} {
		raw, _ := hex.DecodeString(seed)
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		decoded, err := decodeFrame(raw)
		if err != nil {
			return
		}
		again, err := decodeFrame(decoded.encode())
		require.NoError(t, err)
		require.Equal(t, decoded, again)
		sets := fragments{}
		_, _, _ = sets.add(&decoded, time.Time{})
		require.LessOrEqual(t, sets.size(), len(raw))
	})
}

func FuzzEvent(f *testing.F) {
	f.Add(sampleEvent, kindPost, `{"title":"t","content":[[{"tag":"at","user_id":"@_user_1"},{"tag":"img","image_key":"k"}]]}`)
	f.Add(`{"header":{"event_type":"card.action.trigger"},"event":{"action":{"value":"{\"qtag_card\":\"c\",\"button\":1}"}}}`, kindCard, `{"elements":[[]]}`)
	f.Add(sampleEvent, kindCard, `{"body":{"elements":[{"tag":"markdown","content":"x"}]}}`)
	f.Fuzz(func(t *testing.T, payload, kind, content string) {
		e, err := parseEvent(payload)
		if err != nil {
			return
		}
		if click, _, ours := parseClick(e); ours {
			require.NotEmpty(t, click.Card)
		}
		m, err := parseMessage(e.body)
		if err != nil {
			return
		}
		require.NotEmpty(t, m.inbound("ou_bot").ID)
		m.kind, m.content = kind, content
		message := m.inbound("")
		require.Equal(t, m.direct, message.Addressed, "a bot that does not know itself is never mentioned")
		require.LessOrEqual(t, len(message.Mentions), maxMentions)
	})
}

func FuzzWebhook(f *testing.F) {
	adapter, err := New(Config{ClientID: "id", ClientSecret: "secret", EncryptKey: "qtag-key"})
	require.NoError(f, err)
	f.Add([]byte(`{"encrypt":"` + encrypted + `"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, _, _ := adapter.verify(nil, body)
		require.Zero(t, e, "nothing unsigned is an event")
	})
}

// BenchmarkMessage is the adapter's own work in a turn, with no I/O: reading a
// frame, encoding its ack, and measuring, fitting and encoding a short answer.
func BenchmarkMessage(b *testing.B) {
	adapter, err := New(Config{ClientID: "id", ClientSecret: "secret"})
	require.NoError(b, err)
	raw := feishutest.Fragment("transport-1", 0, 1, []byte(sampleEvent)).Bytes()
	answer := channelbase.Outgoing{Key: "key", Text: "Deploy is green.\n\n" + strings.Repeat("The **canary** has served traffic for an hour.\n", 10)}
	b.ReportAllocs()
	for b.Loop() {
		f, err := decodeFrame(raw)
		require.NoError(b, err)
		e, err := parseEvent(f.payload)
		require.NoError(b, err)
		m, err := parseMessage(e.body)
		require.NoError(b, err)
		m.inbound("ou_bot")
		f.acknowledged(ackTaken(), 0).encode()
		measure(answer.Text)
		for shape := range adapter.forms(answer) {
			adapterkit.Encode(sendRequest{Kind: shape.kind, Content: string(shape.content), UUID: answer.Key})
			break
		}
	}
}
