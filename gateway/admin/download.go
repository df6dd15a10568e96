package admin

import (
	"context"
	"io"
	"net/http"
)

// Download is an [Operation] whose output is a stream of any length.
type Download[In any] struct {
	path, contentType string
	run               func(s *service, ctx context.Context, w io.Writer, in In) error
}

func (d Download[In]) pattern() string { return http.MethodGet + " " + d.path }

func (d Download[In]) mount(mux *http.ServeMux, s *service) {
	mux.HandleFunc(d.pattern(), func(w http.ResponseWriter, r *http.Request) {
		body := &watchedWriter{Writer: w}
		in, err := readInput[In](w, r)
		if err == nil {
			setType(w, d.contentType)
			err = d.run(s, r.Context(), body, in)
		}
		switch {
		case err != nil && body.started:
			panic(http.ErrAbortHandler) // A cut stream must not pass for a whole one.
		case err != nil:
			writeError(w, err)
		}
	})
}

// Open starts the download. Reading it fails if the server could not finish.
func (d Download[In]) Open(ctx context.Context, client *Client, in In) (io.ReadCloser, error) {
	return client.send(ctx, http.MethodGet, d.path, in)
}

type watchedWriter struct {
	io.Writer
	started bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.Writer.Write(data)
}
