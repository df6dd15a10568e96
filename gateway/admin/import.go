package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/router"
	"qtag/scheduler"
	"qtag/store"
)

// Import takes in one thing from another gateway. Each is taken once: what has
// since been cancelled, revoked, forgotten or cleared here does not come back.
var Import = Operation[Item, Imported]{http.MethodPost, "/workspace/import", (*service).importItem}

var importSchema = store.Schema{Name: "import", Steps: []string{`CREATE TABLE qtag_imported (item TEXT PRIMARY KEY)`}}

// Item is a room's job, memory or session, or a channel's pairing. It is one of the four.
type Item struct {
	Actor
	// Room is only a channel for a pairing. Its Kind may be unknown for memory.
	Room channelbase.Room `json:"room"`
	// Job needs a Key. It is stored disabled, and then enabled if Confirmed.
	Job       *scheduler.Spec      `json:"job,omitempty"`
	Confirmed bool                 `json:"confirmed,omitempty"`
	Facts     []memory.Entry       `json:"facts,omitempty"`
	Pairing   *channelbase.Pairing `json:"pairing,omitempty"`
	Session   *RouteSession        `json:"session,omitempty"`
}

// RouteSession is a route, and the session that it is to have.
type RouteSession struct {
	Route router.Key       `json:"route"`
	ID    router.SessionID `json:"id"`
	Cwd   string           `json:"cwd"`
}

// Imported counts the things in an [Item] that were new, and those taken before.
type Imported struct {
	New    int `json:"new"`
	Before int `json:"before"`
	// Refused says why each of the others was not taken.
	Refused []string `json:"refused,omitempty"`
	// Job is the job as it stands here, unless it has been cancelled.
	Job *scheduler.Job `json:"job,omitempty"`
}

// importer works on one item.
type importer struct {
	*service
	Item
	out Imported
}

func (s *service) importItem(ctx context.Context, item Item) (Imported, error) {
	if err := channelbase.CheckName(item.Room.Channel); err != nil {
		return Imported{}, invalid("%v", err)
	}
	im := &importer{service: s, Item: item}
	err := s.Store.Migrate(ctx, importSchema)
	if err == nil && item.Room.ID != "" && (item.Room.Kind == channelbase.ChatGroup || item.Room.Kind == channelbase.ChatDirect) {
		err = s.Store.Write(ctx, func(tx *store.Tx) error { return s.records.AddRoom(tx, item.Room) })
	}
	switch {
	case err != nil:
	case item.Pairing != nil && item.Pairing.ID != "":
		err = im.once(ctx, im.key("pairing", item.Pairing.Kind, item.Pairing.ID), func(tx *store.Tx) error {
			return s.records.AddPairing(tx, item.Room.Channel, item.Pairing.Kind, item.Pairing.ID)
		})
	case item.Room.ID == "":
		err = invalid("the item needs a room, or a pairing")
	case item.Job != nil && item.Job.Key != "":
		err = im.job(ctx)
	case item.Session != nil:
		err = im.session(ctx)
	default:
		err = im.facts(ctx)
	}
	return im.out, im.unlessRefused("", err)
}

func (im *importer) unlessRefused(about string, err error) error {
	if refusal, ok := errors.AsType[*channelbase.Refusal](err); ok {
		im.out.Refused = append(im.out.Refused, about+refusal.Text.EN)
		return nil
	}
	return err
}

func (im *importer) key(parts ...any) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", im.Room.Channel, im.Room.ID, parts)))
}

func taken(r store.Reader, key string) (bool, error) {
	_, found, err := store.One(r, store.Column[int], `SELECT 1 FROM qtag_imported WHERE item = $1`, key)
	return found, err
}

func (im *importer) mark(ctx context.Context, keys ...string) error {
	return im.Store.Write(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = tx.Do(`INSERT INTO qtag_imported (item) VALUES ($1) ON CONFLICT (item) DO NOTHING`, keys[i])
		}
		return err
	})
}

// once makes a change, unless it was made before.
func (im *importer) once(ctx context.Context, key string, change func(*store.Tx) error) error {
	return im.Store.Write(ctx, func(tx *store.Tx) error {
		if before, err := taken(tx, key); before || err != nil {
			im.out.Before = 1
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		im.out.New = 1
		return tx.Do(`INSERT INTO qtag_imported (item) VALUES ($1)`, key)
	})
}

func (im *importer) session(ctx context.Context) error {
	routes, err := router.New(ctx, im.Store, "")
	if err != nil {
		return err
	}
	present, err := routes.Session(ctx, im.Session.Route)
	if err != nil {
		return err
	}
	return im.once(ctx, im.key("session", im.Session.ID), func(tx *store.Tx) error {
		if present.ID != "" {
			return &channelbase.Refusal{Text: channelbase.Verbatim("it already has a conversation in qtag")}
		}
		// Not primed, so that its next turn brings it the room's instructions and memory.
		return routes.Bind(tx, im.Session.Route, router.Session{ID: im.Session.ID, Cwd: im.Session.Cwd})
	})
}

func (im *importer) job(ctx context.Context) error {
	spec, added, confirmed := *im.Job, im.key("job", im.Job.Key), im.key("confirmed", im.Job.Key)
	spec.Room, spec.Disabled = im.Room, true
	before, err := taken(im.Store.Read(ctx), added)
	if err != nil {
		return err
	}
	if before {
		im.out.Before = 1
	} else if _, err = im.Scheduler.Add(ctx, spec); err == nil {
		im.out.New, err = 1, im.mark(ctx, added)
	}
	if err != nil {
		return err
	}
	jobs, err := im.Scheduler.List(ctx, scheduler.Filter{Channel: im.Room.Channel, Chat: im.Room.ID})
	for _, job := range jobs {
		if job.Key == spec.Key {
			im.out.Job = &job
		}
	}
	if err != nil || im.out.Job == nil || !im.Confirmed {
		return err
	}
	if before, err := taken(im.Store.Read(ctx), confirmed); before || err != nil {
		return err
	}
	enabled, err := im.Scheduler.Enable(ctx, im.out.Job.ID, im.member())
	if err != nil {
		return err
	}
	im.out.Job = &enabled
	return im.mark(ctx, confirmed)
}

func (im *importer) facts(ctx context.Context) error {
	var fresh []memory.Entry
	for _, entry := range im.Facts {
		before, err := taken(im.Store.Read(ctx), im.key("fact", entry.Text))
		switch {
		case err != nil:
			return err
		case before:
			im.out.Before++
		default:
			fresh = append(fresh, entry)
		}
	}
	return im.addFacts(ctx, fresh)
}

// addFacts halves a batch that is refused, to keep out only the entries at fault.
func (im *importer) addFacts(ctx context.Context, entries []memory.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	added, err := im.Memory.Import(ctx, im.Room, im.member(), entries)
	if _, refused := errors.AsType[*channelbase.Refusal](err); refused && len(entries) > 1 {
		return errors.Join(im.addFacts(ctx, entries[:len(entries)/2]), im.addFacts(ctx, entries[len(entries)/2:]))
	}
	if err != nil {
		return im.unlessRefused("an entry: ", err) // Its text may be a credential.
	}
	var keys []string
	for _, entry := range entries {
		keys = append(keys, im.key("fact", entry.Text))
	}
	im.out.New, im.out.Before = im.out.New+added, im.out.Before+len(entries)-added
	return im.mark(ctx, keys...)
}
