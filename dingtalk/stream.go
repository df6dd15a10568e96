package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"qtag/internal/adapterkit"
	"qtag/internal/redial"
	"qtag/internal/webclient"
)

// stream keeps a socket open for the length of one Run.
type stream struct {
	adapter *Adapter
	intake  *intake
	current *link // Nil until the first connection.
	links   sync.WaitGroup
}

func (s *stream) run(ctx context.Context) error {
	config := s.adapter.config
	err := redial.Loop{
		Dial:   s.dial,
		Report: s.intake.inbox.ReportLink,
		Clock:  config.Clock,
		Logger: config.Logger.With("platform", "dingtalk"),
	}.Run(ctx)

	// DingTalk sends to a socket for as long as it is open, and may never send again.
	s.intake.DrainAfter(func() {
		s.replace(nil)
		s.links.Wait()
	})
	return err
}

func (s *stream) dial(ctx context.Context) (wait func() error, err error) {
	socket, err := s.adapter.api.openSocket(ctx)
	// Credentials that once worked may be refused by a passing fault.
	if errors.Is(err, ErrCredentials) && s.current == nil {
		return nil, redial.Final(err)
	}
	if err != nil {
		return nil, err
	}
	next := s.startLink(socket)
	s.replace(next)
	return func() error {
		select {
		case <-next.recalled:
			return nil
		case <-next.alive.Done():
			return context.Cause(next.alive)
		case <-ctx.Done():
			return nil
		}
	}, nil
}

// replace lets the previous socket close, which it does when it owes no acks.
func (s *stream) replace(next *link) {
	if s.current != nil {
		s.current.release()
	}
	s.current = next
}

// openSocket trades the credentials for a ticket, and the ticket for a socket.
func (c *api) openSocket(ctx context.Context) (*webclient.Socket, error) {
	type subscription struct {
		Type  string `json:"type"`
		Topic string `json:"topic"`
	}
	reply, err := c.exchange(ctx, webclient.Request{
		URL: c.config.APIHost + "/v1.0/gateway/connections/open",
		Body: adapterkit.Encode(struct {
			ClientID      string         `json:"clientId"`
			ClientSecret  string         `json:"clientSecret"`
			UserAgent     string         `json:"ua"`
			Subscriptions []subscription `json:"subscriptions"`
		}{c.config.ClientID, c.config.ClientSecret, "qtag-sdk-go/1.0", []subscription{{frameCallback, TopicMessages}, {frameCallback, TopicClicks}}}),
	}, "")
	if err != nil {
		return nil, fmt.Errorf("dingtalk: opening the stream: %w", blameCredentials(err))
	}
	endpoint, err := url.Parse(reply.Get("endpoint").Str)
	ticket := reply.Get("ticket").Str
	if err != nil || endpoint.Host == "" || ticket == "" {
		return nil, errors.New("dingtalk: opening the stream: the reply has no endpoint or no ticket")
	}
	query := endpoint.Query()
	query.Set("ticket", ticket)
	endpoint.RawQuery = query.Encode()
	socket, _, err := c.web.Dial(ctx, endpoint.String())
	if err != nil {
		return nil, fmt.Errorf("dingtalk: dialling %s: %w", endpoint.Host, err)
	}
	return socket, nil
}
