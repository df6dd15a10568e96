package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
)

// Client reaches a handler of this API.
type Client struct {
	HTTP *http.Client
	// URL is where the handler is mounted, with no slash at the end.
	URL string
}

func (c *Client) send(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	path, query, err := writeParameters(path, in)
	if err != nil {
		return nil, err
	}
	var body []byte
	if method == http.MethodGet {
		path += "?" + query.Encode()
	} else if body, err = json.Marshal(in); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal) != nil {
		refusal.Message = "the gateway answered " + response.Status + "; it may be another version of qtag"
	}
	return nil, refusal
}
