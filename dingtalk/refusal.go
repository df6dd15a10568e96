package dingtalk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

var (
	errNoToken = errors.New("could not get an access token")
	// errNoAddress is a message that no call could deliver.
	errNoAddress = errors.New("the chat has no live session webhook")
)

// refusal is a reply that does not say success. DingTalk throttles with 400,
// 403 and 200 but never 429, so it is the code that tells what to do.
type refusal struct {
	status        int
	code, message string
	ofCard        bool
}

func refusedWith(err error, code string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.code == code
}

// Codes of our own, for replies that have none.
const (
	codeBanned  = "ip.banned"
	codeGarbled = "unreadable.reply"
)

func refusalIn(status int, reply gjson.Result) *refusal {
	succeeded := status >= 200 && status < 300
	switch errcode := reply.Get("errcode").String(); {
	case !reply.IsObject() && succeeded:
		return &refusal{status: status, code: codeGarbled}
	case !reply.IsObject():
		return &refusal{status: status}
	case errcode != "" && errcode != "0":
		return &refusal{status: status, code: errcode, message: reply.Get("errmsg").Str}
	case reply.Get("punish").Exists():
		return &refusal{status: status, code: codeBanned, message: "too many calls from this address"}
	case !succeeded:
		return &refusal{status: status, code: reply.Get("code").String(), message: reply.Get("message").Str}
	}
	return nil
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("DingTalk answered HTTP %d", r.status)
	if r.code != "" {
		text += ", code " + adapterkit.Excerpt(r.code)
	}
	if r.message != "" {
		text += fmt.Sprintf(" %q", adapterkit.Excerpt(r.message))
	}
	switch r.code {
	case "Forbidden.AccessDenied.AccessTokenPermissionDenied":
		if r.ofCard {
			return text + "; grant the app the permissions Card.Instance.Write and Card.Streaming.Write"
		}
		text += "; grant the app the permission qyapi_robot_sendmsg"
	case "Forbidden.AccessDenied.IpNotInWhiteList":
		text += "; add this server's address to the app's outbound IP list"
	case "Forbidden.AccessDenied.ApiCountLimitForOrg", "90020":
		text += "; the organisation's API calls for this month are spent"
	}
	return text
}

// blameCredentials is for the calls that take the id and secret.
func blameCredentials(err error) error {
	refused, ok := errors.AsType[*refusal](err)
	if ok && (refused.status == http.StatusUnauthorized || refused.code == "authFailed" || refused.code == "invalidClientIdOrSecret") {
		return fmt.Errorf("%w (%w)", ErrCredentials, err)
	}
	return err
}

// verdict is what the result of a call means for a message.
type verdict int

const (
	delivered   verdict = iota
	unsent              // The request never left.
	maybePosted         // It left, and nothing says that it failed.
	unavailable         // The platform is down or busy.
	staleToken          // A new token may work.
	overQPS             // Too many calls this second, which are not counted.
	throttled           // Too many messages.
	blocked             // This way is shut until time passes or somebody acts.
	deadWebhook         // The webhook will not take it; the robot API might.
	rejected            // It would be refused again.
)

func verdictOf(err error) verdict {
	if err == nil {
		return delivered
	}
	if errors.Is(err, errNoToken) {
		return unsent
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
func verdictOfCode(code string) verdict {
	switch code {
	case "InvalidAuthentication", "40014", "41001", "42001":
		return staleToken
	case "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", "Forbidden.AccessDenied.QpsLimitForApi", "90018", "90002":
		return overQPS
	case "send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people":
		return throttled
	case "Forbidden.AccessDenied.ApiCountLimitForOrg", "Forbidden.AccessDenied.IpNotInWhiteList",
		"90020", "20001", "410100", codeBanned:
		return blocked
	case "unknown.send.result", codeGarbled:
		return maybePosted
	case "-1":
		return unavailable
	case "400013", "400102", "400106", // The group or the robot is gone.
		"40035", "43004", "400105", "460101", // The request is malformed or too long.
		"40004", "40005", "40006", // An upload is of the wrong type or size.
		"430101", "430102", "430103", "430104": // The content is unsafe.
		return rejected
	}
	return 0
}

// guess goes by the status, for a code that is not known.
func (r *refusal) guess() verdict {
	switch {
	case r.status == http.StatusServiceUnavailable || r.status == http.StatusRequestTimeout:
		return unavailable
	case r.status >= 500:
		return maybePosted
	case r.status == http.StatusUnauthorized:
		return staleToken
	case r.status == http.StatusTooManyRequests:
		return throttled
	case r.status < 300: // Only a webhook fails inside a 200. An expired one says 300001.
		return deadWebhook
	case r.code == "": // A proxy or a firewall, not DingTalk.
		return unsent
	}
	return rejected
}

// sendError tells the outbox what to do about err.
func sendError(err error) *channelbase.SendError {
	failure := &channelbase.SendError{Err: fmt.Errorf("dingtalk: %w", err)}
	switch verdictOf(err) {
	case rejected:
		failure.Permanent = true
	case maybePosted:
		failure.OutcomeUnknown = true
	case overQPS, throttled:
		failure.RetryAfter = time.Second
	case blocked:
		failure.RetryAfter = time.Minute
	default:
	}
	return failure
}
