package feishu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

var (
	errNoToken  = errors.New("could not get an access token")
	errTooLarge = errors.New("the message is larger than Feishu allows")
)

// refusal is a reply that does not say success. Nearly all come as HTTP 400, so
// it is the code that tells what to do.
type refusal struct {
	status     int
	code       int64 // Zero if the reply has none.
	message    string
	retryAfter time.Duration
}

func refusalIn(response webclient.Response, reply gjson.Result) *refusal {
	code := reply.Get("code")
	if response.Status == http.StatusOK && code.Type == gjson.Number && code.Num == 0 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("X-Ogw-Ratelimit-Reset"), 10, 16)
	return &refusal{response.Status, code.Int(), reply.Get("msg").Str, time.Duration(seconds) * time.Second}
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Feishu answered HTTP %d", r.status)
	if r.code != 0 {
		text += fmt.Sprintf(", code %d %q", r.code, adapterkit.Excerpt(r.message))
	}
	switch r.code {
	case 99991672, 230027:
		text += "; grant the app the missing scope and publish a new version"
	case 99991401:
		text += "; add this server's address to the app's IP allowlist"
	case 99991403:
		text += "; the organisation's API calls for this month are spent"
	case 230006:
		text += "; turn on the app's bot capability and publish a new version"
	case 230002:
		text += "; the bot is not in that chat"
	case 230022, 230028:
		text += "; the organisation's content filter blocked it"
	}
	return text
}

// codeOf is zero unless Feishu refused with a code.
func codeOf(err error) int64 {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.code
	}
	return 0
}

// verdict is what the result of a call means for a message.
type verdict int

const (
	delivered   verdict = iota
	unsent              // The request never reached Feishu.
	maybePosted         // It left, and nothing says that it failed.
	unavailable         // The platform is down or busy.
	staleToken          // A new token may work.
	throttled           // Too many calls or messages just now.
	blocked             // Nothing works until time passes or somebody acts.
	badContent          // It may be accepted in a plainer form.
	noTarget            // There is nothing to reply to, but the chat is there.
	noChat              // The bot is not in the chat.
	rejected            // It would be refused again.
)

// final reports whether the same call would fail again.
func (v verdict) final() bool { return v >= badContent }

func verdictOf(err error) verdict {
	if err == nil {
		return delivered
	}
	if errors.Is(err, errNoToken) {
		return unsent
	}
	if errors.Is(err, errTooLarge) {
		return badContent
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return cmp.Or(verdictOfCode(refused.code), refused.guess())
	}
	if failed, ok := errors.AsType[*webclient.Error](err); ok && failed.MayHaveArrived {
		return maybePosted
	} else if ok || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return unsent
	}
	return rejected
}

// verdictOfCode gives zero for a code that it does not know.
func verdictOfCode(code int64) verdict {
	switch code {
	case 99991661, 99991663, 99991664, 99991665, 99991671:
		return staleToken
	case 99991400, 230020, 11232, 11233:
		return throttled
	case 230049: // An earlier attempt is still being sent.
		return maybePosted
	case 200810: // A card cannot change while a click on it is being answered.
		return unavailable
	case 99991401, 99991403:
		return blocked
	case 230001, 230025, 230099, 234006, 234011:
		return badContent
	case 230011, 230019, 230050, 230071:
		return noTarget
	case 230002, 232009:
		return noChat
	}
	return 0
}

// guess goes by the status, for a code that is not known.
func (r *refusal) guess() verdict {
	switch {
	case r.status == http.StatusServiceUnavailable || r.status == http.StatusRequestTimeout:
		return unavailable
	case r.status >= 500 || r.status < 300 && r.code == 0:
		return maybePosted
	case r.status == http.StatusUnauthorized:
		return staleToken
	case r.status == http.StatusTooManyRequests:
		return throttled
	case r.code == 0: // A proxy or a firewall, not Feishu.
		return unsent
	}
	return rejected
}

// sendError tells the outbox what to do about err, which may be nil.
func sendError(err error) error {
	if err == nil {
		return nil
	}
	verdict := verdictOf(err)
	failure := &channelbase.SendError{Err: fmt.Errorf("feishu: %w", err), Permanent: verdict.final(), OutcomeUnknown: verdict == maybePosted}
	switch refused, _ := errors.AsType[*refusal](err); verdict {
	case throttled:
		failure.RetryAfter = max(refused.retryAfter, time.Second)
	case blocked:
		failure.RetryAfter = time.Minute
	default:
	}
	return failure
}
