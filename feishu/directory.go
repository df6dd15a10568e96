package feishu

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"qtag/internal/adapterkit"
	"qtag/internal/lanes"
	"qtag/internal/markdown"
)

const (
	nameLife = 12 * time.Hour
	// A refusal lasts until somebody grants a scope; any other failure soon passes.
	refusalLife = time.Hour
	failureLife = 10 * time.Second

	maxBatch     = 10
	maxNameRunes = 100
)

// directory knows the names of people and groups, which events leave out. A
// name that cannot be had is empty.
type directory struct {
	api        *api
	names      *recent[listing]
	groupCalls *rate.Limiter
	// Whoever holds turn may call for names, and take the ids that are waiting.
	turn    chan struct{}
	waiting chan string
	// A missing scope fails for everyone alike, so it pauses all such calls.
	peoplePause, groupsPause atomic.Int64
}

type listing struct {
	name    string
	expires time.Time
}

func newDirectory(api *api) *directory {
	return &directory{
		api: api, names: newRecent[listing](), groupCalls: rate.NewLimiter(15, 30),
		turn: make(chan struct{}, 1), waiting: make(chan string, 10*maxBatch),
	}
}

// cached makes no call. A name that is not fresh is still better than none.
func (d *directory) cached(id string) (name string, fresh bool) {
	entry, _ := d.names.get(id)
	return entry.name, id == "" || d.api.config.Clock.Now().Before(entry.expires)
}

func (d *directory) note(id, name string, life time.Duration) {
	if name == "" {
		name, _ = d.cached(id)
	}
	d.names.put(id, listing{markdown.Excerpt(name, maxNameRunes), d.api.config.Clock.Now().Add(life)})
}

// learnGroup never waits for its turn, since a later message can bring the title.
func (d *directory) learnGroup(ctx context.Context, id string) {
	if d.paused(&d.groupsPause) || !d.groupCalls.AllowN(d.api.config.Clock.Now(), 1) {
		return
	}
	d.note(id, "", failureLife) // So that the rest of a burst does not ask too.
	reply, err := d.api.call(ctx, http.MethodGet, "/im/v1/chats/"+url.PathEscape(id), nil)
	d.note(id, reply.Get("data.name").Str, d.judge(ctx, err, &d.groupsPause, "im:chat:readonly"))
}

// learnPeople asks for the first few whose names it lacks. Feishu allows five
// such calls a second, so there is one at a time, shared by all who are waiting.
func (d *directory) learnPeople(ctx context.Context, ids ...string) {
	for _, id := range d.lacking(ids) {
		select {
		case d.waiting <- id:
		default:
		}
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return
	}
	batch := d.lacking(ids)
	if len(batch) == 0 || d.paused(&d.peoplePause) {
		return
	}
	for len(batch) < maxBatch && len(d.waiting) > 0 {
		batch = d.lacking(append(batch, <-d.waiting))
	}
	reply, err := d.askNames(ctx, batch)
	if verdictOf(err) == throttled && lanes.Sleep(ctx, d.api.config.Clock, time.Second) == nil {
		reply, err = d.askNames(ctx, batch)
	}
	found := map[string]string{}
	for _, user := range reply.Get("data.users").ForEach {
		found[user.Get("user_id").Str] = user.Get("name").Str
	}
	life := d.judge(ctx, err, &d.peoplePause, "contact:user.basic_profile:readonly")
	for _, id := range batch {
		d.note(id, found[id], life)
	}
}

func (d *directory) askNames(ctx context.Context, ids []string) (gjson.Result, error) {
	return d.api.call(ctx, http.MethodPost, "/contact/v3/users/basic_batch?user_id_type=open_id", adapterkit.Encode(map[string][]string{"user_ids": ids}))
}

// lacking is the first batch of ids whose names are not fresh.
func (d *directory) lacking(ids []string) (batch []string) {
	for _, id := range ids {
		if _, fresh := d.cached(id); !fresh && len(batch) < maxBatch && !slices.Contains(batch, id) {
			batch = append(batch, id)
		}
	}
	return batch
}

func (d *directory) paused(pause *atomic.Int64) bool {
	return d.api.config.Clock.Now().Unix() < pause.Load()
}

// judge says how long the result of a call holds, and logs a failure.
func (d *directory) judge(ctx context.Context, err error, pause *atomic.Int64, scope string) time.Duration {
	if err == nil {
		return nameLife
	}
	d.api.config.Logger.WarnContext(ctx, "cannot look up a name on Feishu; going on without it", "scope", scope, "error", err)
	if codeOf(err) == 99991672 {
		pause.Store(d.api.config.Clock.Now().Add(refusalLife).Unix())
	}
	if verdictOf(err).final() {
		return refusalLife
	}
	return failureLife
}
