package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/memory"
	"qtag/scheduler"
)

// maxRequest leaves room for the largest memory file, escaped.
const maxRequest = 32 << 20

// Operation is one thing that an operator can ask. A GET takes the fields of In
// from its query and any other method from its JSON body; a {name} in the path
// fills the field of that name.
type Operation[In, Out any] struct {
	method, path string
	run          func(s *service, ctx context.Context, in In) (Out, error)
}

// None is the input or output of an operation that has none.
type None struct{}

func (op Operation[In, Out]) pattern() string { return op.method + " " + op.path }

func (op Operation[In, Out]) mount(mux *http.ServeMux, s *service) {
	mux.HandleFunc(op.pattern(), func(w http.ResponseWriter, r *http.Request) {
		var out Out
		in, err := readInput[In](w, r)
		if err == nil {
			out, err = op.run(s, r.Context(), in)
		}
		if err != nil {
			writeError(w, translated(err, r))
			return
		}
		writeJSON(w, http.StatusOK, out)
	})
}

// Call performs the operation. What the server refuses is an [*Error].
func (op Operation[In, Out]) Call(ctx context.Context, client *Client, in In) (out Out, err error) {
	body, err := client.send(ctx, op.method, op.path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&out)
	return out, err
}

func readInput[In any](w http.ResponseWriter, r *http.Request) (in In, err error) {
	if r.Method != http.MethodGet {
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest))
		body.DisallowUnknownFields()
		if err := body.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return in, invalid("the request's body: %v", err)
		}
	}
	return in, readParameters(r, &in)
}

// Error is a refusal or a failure, as the API reports it.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func invalid(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

// withStatus gives err an HTTP status if it is one of the causes.
func withStatus(status int, err error, causes ...error) error {
	for _, cause := range causes {
		if errors.Is(err, cause) {
			return &Error{status, err.Error()}
		}
	}
	return err
}

// translated words a feature's refusal in Chinese for a caller that prefers it.
func translated(err error, r *http.Request) error {
	refusal, refused := errors.AsType[*channelbase.Refusal](err)
	if !refused || !strings.HasPrefix(r.Header.Get("Accept-Language"), string(channelbase.Chinese)) {
		return err
	}
	return &channelbase.Refusal{Reason: refusal.Reason, Text: channelbase.Verbatim(refusal.Text.In(channelbase.Chinese))}
}

func writeError(w http.ResponseWriter, err error) {
	known, ok := errors.AsType[*Error](err)
	if refusal, refused := errors.AsType[*channelbase.Refusal](err); refused {
		known = &Error{statusOf(refusal.Reason), cmp.Or(refusal.Text.EN, string(refusal.Reason))}
	} else if !ok {
		known = &Error{http.StatusInternalServerError, err.Error()}
	}
	writeJSON(w, known.Status, known)
}

func statusOf(reason channelbase.Reason) int {
	switch reason {
	case governor.ReasonNoSuchRequest, scheduler.ReasonUnknownJob:
		return http.StatusNotFound
	case scheduler.ReasonBadJob, memory.ReasonCredential, memory.ReasonNotUTF8, channelbase.ReasonEmpty:
		return http.StatusBadRequest
	case channelbase.ReasonTooLarge:
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusConflict
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	setType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // The caller has gone.
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// list makes an empty list [] in JSON, rather than null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
