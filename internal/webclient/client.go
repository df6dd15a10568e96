// Package webclient is how adapters reach their platform.
//
// It differs from a plain retrying client where a chat platform needs it to:
// a request is sent once unless it is marked [Request.Repeatable]; an error
// says whether the request may have arrived, and never holds the URL, whose
// query is often a credential; every call has a time limit and every reply a
// size limit; and a redirect to another host is not followed.
package webclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// Timeout bounds a call, its retries included.
	Timeout = 15 * time.Second
	// MaxReply is the largest body that [Client.Do] accepts.
	MaxReply = 4 << 20

	connectionsPerHost = 16
	maxRedirects       = 3
)

// Client makes calls to a platform. It is safe for concurrent use.
type Client struct {
	http           *http.Client
	once, retrying *retryablehttp.Client
	// transfers carries files, which must not use up the connections of calls.
	transfers *http.Client
}

// Request is one call.
type Request struct {
	// Method is POST if empty.
	Method string
	URL    string
	// Header is added to the request. A Body is JSON unless this says otherwise.
	Header http.Header
	Body   []byte
	// Repeatable says that doing this twice does no harm, so that it is tried up
	// to three times after a network fault, a 429 or a 5xx.
	Repeatable bool
	// Timeout and MaxReply, if set, replace the usual limits.
	Timeout  time.Duration
	MaxReply int
}

// Response is the platform's reply, whatever its status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// New returns a client that works through a copy of base. If base is nil it has
// its own connections, and honours the proxy variables of the environment.
func New(base *http.Client) *Client {
	var client http.Client
	if base == nil {
		client.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: Timeout}).DialContext,
			TLSHandshakeTimeout: Timeout,
			TLSClientConfig:     &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
			MaxConnsPerHost:     connectionsPerHost,
			MaxIdleConnsPerHost: connectionsPerHost,
			// Below the usual minute of a load balancer, because a send on a
			// connection that the far end is closing has an unknown outcome.
			IdleConnTimeout: 45 * time.Second,
		}
	} else {
		client = *base
		client.Transport = borrowed{cmp.Or(base.Transport, http.DefaultTransport)}
	}
	client.CheckRedirect = stayOnHost
	transfers := client
	if own, ok := client.Transport.(*http.Transport); ok {
		transfers.Transport = own.Clone()
	}
	return &Client{http: &client, once: retrier(&client, 0), retrying: retrier(&client, 2), transfers: &transfers}
}

// borrowed hides a transport's CloseIdleConnections, which retryablehttp calls
// after every failure. The host's connections are not ours to close.
type borrowed struct{ http.RoundTripper }

func stayOnHost(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func retrier(client *http.Client, retries int) *retryablehttp.Client {
	policy := retryablehttp.DefaultRetryPolicy
	if retries == 0 {
		policy = func(context.Context, *http.Response, error) (bool, error) { return false, nil }
	}
	return &retryablehttp.Client{
		HTTPClient:   client,
		RetryMax:     retries,
		RetryWaitMin: 250 * time.Millisecond,
		RetryWaitMax: time.Second,
		CheckRetry:   policy,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		// The reply is withheld, or its Retry-After would override the maximum.
		Backoff: func(least, most time.Duration, attempt int, _ *http.Response) time.Duration {
			return retryablehttp.DefaultBackoff(least, most, attempt, nil)
		},
	}
}

// Do makes a call and reads the whole reply. Its error is always an [*Error].
func (c *Client) Do(ctx context.Context, call Request) (Response, error) {
	var unsent atomic.Bool
	unsent.Store(ctx.Err() != nil)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(call.Timeout, Timeout))
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { unsent.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { unsent.Store(false) },
	})

	request, err := newRequest(ctx, call)
	if err != nil {
		return Response{}, newError(err, call.URL, false)
	}
	client := c.once
	if call.Repeatable {
		client = c.retrying
	}
	reply, err := client.Do(request)
	if reply != nil {
		defer reply.Body.Close()
	}
	if err != nil {
		return Response{}, newError(err, call.URL, call.Repeatable || !unsent.Load())
	}
	return readReply(reply, call.URL, cmp.Or(call.MaxReply, MaxReply))
}

func readReply(reply *http.Response, address string, limit int) (Response, error) {
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1))
	if len(body) > limit {
		err = fmt.Errorf("the reply is over %d MiB", limit>>20)
	}
	if err != nil {
		return Response{}, newError(err, address, true)
	}
	return Response{Status: reply.StatusCode, Header: reply.Header, Body: body}, nil
}

func newRequest(ctx context.Context, call Request) (*retryablehttp.Request, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, cmp.Or(call.Method, http.MethodPost), call.URL, nil)
	if err != nil {
		return nil, err
	}
	if call.Body != nil {
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
		err = request.SetBody(call.Body)
	}
	for name, values := range call.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	return request, err
}

// CloseIdle closes the client's own idle connections. It can still be used.
func (c *Client) CloseIdle() {
	c.http.CloseIdleConnections()
	c.transfers.CloseIdleConnections()
}
