package fakekit

import (
	"encoding/json"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Parse gives nothing unless data is valid JSON. A fake reads with gjson because
// encoding/json would forgive a key in the wrong case.
func Parse(data []byte) gjson.Result {
	if !json.Valid(data) || !utf8.Valid(data) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(data)
}

// Reply answers with JSON. With no status it cuts the connection instead, and
// with hang it first waits for the caller to give up.
func Reply(w http.ResponseWriter, r *http.Request, status int, body string, hang bool) {
	if hang {
		<-r.Context().Done()
	}
	if hang || status == 0 {
		panic(http.ErrAbortHandler) // How a handler cuts its connection.
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}
