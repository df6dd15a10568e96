package feishu

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"qtag/internal/adapterkit"
	"qtag/internal/redial"
	"qtag/internal/webclient"
)

// stream keeps a long connection open for the length of one Run.
func (a *Adapter) stream(ctx context.Context, in *intake) error {
	var current *link
	err := redial.Loop{
		Dial: func(ctx context.Context) (wait func() error, err error) {
			current.close()
			if current, err = a.dial(ctx, in); err != nil {
				return nil, err
			}
			return func() error {
				select {
				case <-current.alive.Done():
					return context.Cause(current.alive)
				case <-ctx.Done():
					return nil
				}
			}, nil
		},
		Report: in.health.reportLink,
		Clock:  a.config.Clock,
		Logger: a.config.Logger.With("platform", "feishu"),
	}.Run(ctx)

	in.Drain() // The socket stays open for these last acks.
	current.close()
	return err
}

// dial trades the credentials for an address, and opens a socket there.
func (a *Adapter) dial(ctx context.Context, in *intake) (*link, error) {
	reply, err := a.api.read(a.api.web.Do(ctx, webclient.Request{
		URL:    a.config.APIHost + "/callback/ws/endpoint",
		Header: http.Header{"Locale": {"zh"}},
		Body:   adapterkit.Encode(struct{ AppID, AppSecret string }{a.config.ClientID, a.config.ClientSecret}),
	}))
	if err != nil {
		return nil, a.endpointError(ctx, err)
	}
	endpoint, err := url.Parse(reply.Get("data.URL").Str)
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("feishu: opening the long connection: the reply has no address")
	}
	socket, response, err := a.api.web.Dial(ctx, endpoint.String())
	if err != nil {
		return nil, handshakeError(fmt.Errorf("feishu: dialling %s: %w", endpoint.Host, err), response.Header)
	}
	service, _ := strconv.ParseInt(endpoint.Query().Get("service_id"), 10, 32)
	return startLink(in, socket, uint64(service), pingIntervalIn(reply.Get("data.ClientConfig"))), nil
}

func (a *Adapter) endpointError(ctx context.Context, err error) error {
	const busy, internal = 1, 1000040343
	refused, ok := errors.AsType[*refusal](err)
	err = fmt.Errorf("feishu: opening the long connection: %w", err)
	if !ok || refused.status != http.StatusOK || refused.code == busy || refused.code == internal || !verdictOf(err).final() {
		return err
	}
	// This call's codes are not documented, but those of the token's call are.
	if _, _, cause := a.api.fetchToken(ctx); errors.Is(cause, ErrCredentials) {
		err = fmt.Errorf("%w: %w", err, ErrCredentials)
	}
	return redial.Final(err)
}

func handshakeError(err error, header http.Header) error {
	switch status := header.Get("Handshake-Status"); {
	case status == "514" && header.Get("Handshake-Autherrcode") == "1000040350":
		return redial.Final(fmt.Errorf("%w; the app already has as many connections as Feishu allows", err))
	case status == "403":
		return redial.Final(fmt.Errorf("%w; Feishu forbids it: %q", err, adapterkit.Excerpt(header.Get("Handshake-Msg"))))
	}
	return err
}
