package feishu

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"qtag/internal/adapterkit"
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
	api    *api
	names  *recent[listing]
	flight singleflight.Group
	// A missing scope fails for everyone alike, so it pauses all such calls.
	peoplePause, groupsPause atomic.Int64
}

type listing struct {
	name    string
	expires time.Time
}

func newDirectory(api *api) *directory { return &directory{api: api, names: newRecent[listing]()} }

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

func (d *directory) person(ctx context.Context, id string) string {
	return d.lookUp(id, func() { d.learnPeople(ctx, []string{id}) })
}

func (d *directory) group(ctx context.Context, id string) string {
	return d.lookUp(id, func() {
		if d.paused(&d.groupsPause) {
			return
		}
		reply, err := d.api.call(ctx, http.MethodGet, "/im/v1/chats/"+url.PathEscape(id), nil)
		d.note(id, reply.Get("data.name").Str, d.judge(ctx, err, &d.groupsPause, "im:chat:readonly"))
	})
}

func (d *directory) lookUp(id string, learn func()) string {
	name, fresh := d.cached(id)
	if !fresh {
		_, _, _ = d.flight.Do(id, func() (any, error) { learn(); return nil, nil })
		name, _ = d.cached(id)
	}
	return name
}

// learnPeople makes at most one call, for the first few whose names it lacks.
func (d *directory) learnPeople(ctx context.Context, ids []string) {
	var wanted []string
	for _, id := range ids {
		if _, fresh := d.cached(id); !fresh && len(wanted) < maxBatch && !slices.Contains(wanted, id) {
			wanted = append(wanted, id)
		}
	}
	if len(wanted) == 0 || d.paused(&d.peoplePause) {
		return
	}
	reply, err := d.api.call(ctx, http.MethodPost, "/contact/v3/users/basic_batch?user_id_type=open_id",
		adapterkit.Encode(map[string][]string{"user_ids": wanted}))
	found := map[string]string{}
	for _, user := range reply.Get("data.users").ForEach {
		found[user.Get("user_id").Str] = user.Get("name").Str
	}
	life := d.judge(ctx, err, &d.peoplePause, "contact:user.basic_profile:readonly")
	for _, id := range wanted {
		d.note(id, found[id], life)
	}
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
