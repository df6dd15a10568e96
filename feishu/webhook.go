package feishu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// ServeHTTP is the webhook, for events and for clicks on cards. Whatever is
// wrong with a request that is not provably Feishu's, it gets the same 401; the
// cause is logged. With neither of the webhook's secrets set, that is every one.
func (a *Adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	if r.ContentLength > webclient.MaxFrame {
		a.refuse(w, r, errors.New("the body is over the limit of 4 MiB"))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, webclient.MaxFrame))
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	e, challenge, err := a.verify(r.Header, body)
	if err != nil {
		a.refuse(w, r, err)
		return
	}

	ack := ackTaken()
	if challenge != "" {
		ack.Data = string(adapterkit.Encode(map[string]string{"challenge": challenge}))
	} else if _, repeat := a.handled.get(e.id()); !repeat { // Feishu itself repeats events, so a repeat is no failure.
		if ack, _ = a.handle(r.Context(), e); ack.Taken() { // The intake logs its failures.
			a.handled.put(e.id(), struct{}{})
		}
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(ack.Code)
	_, _ = io.WriteString(w, cmp.Or(ack.Data, "{}"))
}

func (a *Adapter) refuse(w http.ResponseWriter, r *http.Request, cause error) {
	a.config.Logger.WarnContext(r.Context(), "refused a request to the Feishu webhook", "from", r.RemoteAddr, "error", cause)
	http.Error(w, "unauthorized", http.StatusUnauthorized)
}

// serve runs the webhook for the length of one Run.
func (a *Adapter) serve(ctx context.Context, in *intake) error {
	listener, err := net.Listen("tcp", a.config.WebhookAddr)
	if err != nil {
		err = fmt.Errorf("feishu: Config.WebhookAddr: %w", err)
		in.health.reportLink(err)
		return err
	}
	server := &http.Server{
		Handler: a, ReadTimeout: 10 * time.Second, WriteTimeout: 15 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(a.config.Logger.Handler(), slog.LevelDebug),
	}
	a.config.Logger.InfoContext(ctx, "serving the Feishu webhook", "address", listener.Addr().String())
	in.health.reportLink(nil)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
		err = fmt.Errorf("feishu: serving the webhook: %w", err)
		in.health.reportLink(err)
	case <-ctx.Done():
	}

	in.Drain()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
	defer cancel()
	_ = server.Shutdown(closing) // It lets the last replies be written.
	_ = server.Close()
	return err
}
