package webclient

import (
	"errors"
	"net/url"
	"strings"
)

// Error is a call that got no usable reply.
type Error struct {
	// MayHaveArrived is false only if the request certainly never left.
	MayHaveArrived bool

	text  string
	cause error
}

func newError(cause error, address string, mayHaveArrived bool) *Error {
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		cause = withURL.Err
	}
	// A host's transport, or a bad redirect, can quote the address again.
	text := cause.Error()
	if _, query, _ := strings.Cut(address, "?"); query != "" {
		text = strings.ReplaceAll(text, query, "...")
	}
	return &Error{MayHaveArrived: mayHaveArrived, text: text, cause: cause}
}

func (e *Error) Error() string { return e.text }

// Is matches the cause, which is not handed out because it may quote the URL.
func (e *Error) Is(target error) bool { return errors.Is(e.cause, target) }
