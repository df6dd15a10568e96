package daemon

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
	"qtag/internal/redial"
)

// request is a permission request that is open in the daemon.
type request struct {
	id, call string
	params   gjson.Result
	ours     bool
	withdraw func() // nil until it has been passed on
}

func (f *follower) request(data gjson.Result) int {
	id := data.Get("requestId").Str
	return slices.IndexFunc(f.requests, func(r *request) bool { return r.id == id })
}

func (f *follower) requested(data gjson.Result, ours bool) {
	if f.request(data) >= 0 {
		return
	}
	r := &request{id: data.Get("requestId").Str, call: data.Get("toolCall.toolCallId").Str, params: data, ours: ours}
	f.requests = append(f.requests, r)
	if ours && !f.gap { // it may be the only news of the call's arguments
		f.fed.note(r.call, announced)
		f.turn.Announce(data)
	}
}

func (f *follower) resolved(data gjson.Result) {
	i := f.request(data)
	if i < 0 {
		return
	}
	r := f.requests[i]
	f.requests = slices.Delete(f.requests, i, i+1)
	if r.withdraw != nil {
		r.withdraw()
	} else if option := data.Get("outcome.optionId").Str; option == "" || option == "cancel" {
		f.fed.note(r.call, denied)
	}
}

// ask passes on the requests that are known to be still open.
func (f *follower) ask(ctx context.Context) error {
	for _, r := range f.requests {
		switch {
		case f.replaying || r.withdraw != nil:
		case !r.ours: // it would hold up ours, which waits behind its prompt
			f.bridge.cfg.Logger.Warn("refused a tool that the agent asked for outside the turn", "session", f.session.id)
			f.vote(r.id, relay.Cancelled())
			r.withdraw = func() {}
		default:
			if f.gap {
				if err := f.fill(ctx, r.call, ""); err != nil {
					return err
				}
				f.fed.note(r.call, announced)
			}
			r.withdraw = f.turn.Request(r.params, func(reply relay.Reply) { f.vote(r.id, reply) })
		}
	}
	return nil
}

// vote keeps trying while the turn lasts. After that a cancel settles the
// request, or else it is left for the next run.
func (f *follower) vote(id string, reply relay.Reply) {
	body := object{"outcome": reply.Outcome}
	if len(reply.Answers) > 0 {
		body["answers"] = reply.Answers
	}
	ctx := f.turn.Context()
	for failures := 0; redial.Pause(ctx, f.bridge.cfg.Clock, failures); failures++ {
		_, err := f.bridge.api.post(ctx, f.session.path+"/permission/"+url.PathEscape(id), body)
		switch status := refused(err).status; {
		case err == nil || status == http.StatusNotFound: // it has been answered
			return
		case status/100 == 4:
			f.turn.Abort(fmt.Errorf("answering a permission request: %w", err))
		}
	}
}
