package admin

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/router"
	"qtag/scheduler"
	"qtag/store"
)

// Export returns the jobs, the sessions and the DingTalk groups, in the shapes
// that Qwen Code's RFC for a channel-resident agent gives its files.
var Export = Operation[None, Exported]{http.MethodGet, "/workspace/export", (*service).export}

// Exported is the content of three files, under their names.
type Exported struct {
	Jobs     []ExportedJob              `json:"cron.json"`
	Sessions map[string]ExportedSession `json:"sessions.json"`
	Groups   []ExportedGroup            `json:"dingtalk-groups.json"`
}

// ExportedTarget is a place in a chat. SenderID is "__cron__" for what is no member's.
type ExportedTarget struct {
	ChannelName string               `json:"channelName"`
	SenderID    channelbase.UserID   `json:"senderId"`
	ChatID      channelbase.ChatID   `json:"chatId"`
	ThreadID    channelbase.ThreadID `json:"threadId,omitempty"`
	IsGroup     bool                 `json:"isGroup"`
}

// ExportedJob is the RFC's ChannelCronJob, whose times are milliseconds since 1970.
type ExportedJob struct {
	ID                  scheduler.JobID    `json:"id"`
	ChannelName         string             `json:"channelName"`
	Target              ExportedTarget     `json:"target"`
	Cwd                 string             `json:"cwd"`
	Cron                string             `json:"cron"`
	Prompt              string             `json:"prompt"`
	Label               string             `json:"label,omitempty"`
	Recurring           bool               `json:"recurring"`
	Enabled             bool               `json:"enabled"`
	CreatedBy           channelbase.UserID `json:"createdBy"`
	CreatedAt           int64              `json:"createdAt"`
	LastFiredAt         *int64             `json:"lastFiredAt"`
	LastStatus          scheduler.Status   `json:"lastStatus,omitempty"`
	LastError           string             `json:"lastError,omitempty"`
	ConsecutiveFailures int                `json:"consecutiveFailures"`
	// The RFC lacks these two, without which Cron would mean other times.
	Timezone string `json:"timezone"`
	Workdays bool   `json:"workdays,omitempty"`
}

// ExportedSession is the RFC's PersistedEntry.
type ExportedSession struct {
	SessionID router.SessionID `json:"sessionId"`
	Target    ExportedTarget   `json:"target"`
	Cwd       string           `json:"cwd"`
}

// ExportedGroup is a DingTalk group that can be posted to.
type ExportedGroup struct {
	ChannelName        string             `json:"channelName"`
	OpenConversationID channelbase.ChatID `json:"openConversationId"`
	Title              string             `json:"title,omitempty"`
	LastSeenAt         *int64             `json:"lastSeenAt"`
}

const noSender channelbase.UserID = "__cron__"

func millisOrNull(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(store.Millis(t))
}

func exportedTarget(room channelbase.Room, thread channelbase.ThreadID, sender channelbase.UserID) ExportedTarget {
	return ExportedTarget{room.Channel, cmp.Or(room.Peer, sender, noSender), room.ID, thread, room.IsGroup()}
}

func (s *service) export(ctx context.Context, _ None) (Exported, error) {
	out := Exported{Jobs: []ExportedJob{}, Groups: []ExportedGroup{}}
	jobs, err := s.Scheduler.List(ctx, scheduler.Filter{})
	if err != nil {
		return out, err
	}
	for _, j := range jobs {
		out.Jobs = append(out.Jobs, ExportedJob{
			ID: j.ID, ChannelName: j.Room.Channel, Target: exportedTarget(j.Room, j.Thread, j.CreatedBy.ID), Cwd: j.Cwd,
			Cron: j.Cron, Prompt: j.Prompt, Label: j.Label, Recurring: j.Recurring, Enabled: j.Enabled,
			CreatedBy: cmp.Or(j.CreatedBy.ID, noSender), CreatedAt: store.Millis(j.CreatedAt), LastFiredAt: millisOrNull(j.LastFiredAt),
			LastStatus: j.LastStatus, LastError: cmp.Or(j.LastError, string(j.LastReason)), ConsecutiveFailures: j.ConsecutiveFailures,
			Timezone: j.Zone, Workdays: j.Workdays,
		})
	}
	rooms, err := s.records.Rooms(ctx, "")
	if err != nil {
		return out, err
	}
	for _, room := range rooms {
		if room.IsGroup() && room.ShutOut == "" && s.Settings().Channels[room.Channel].Type == settings.DingTalk {
			out.Groups = append(out.Groups, ExportedGroup{room.Channel, room.ID, room.Title, millisOrNull(room.ActiveAt)})
		}
	}
	out.Sessions, err = s.exportSessions(ctx, rooms)
	return out, err
}

func (s *service) exportSessions(ctx context.Context, rooms []channelbase.RoomRecord) (map[string]ExportedSession, error) {
	routes, err := router.New(ctx, s.Store, "")
	if err != nil {
		return nil, err
	}
	sessions, err := routes.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := s.records.LatestTurns(ctx)
	known := map[[2]string]channelbase.Room{}
	for _, room := range rooms {
		known[[2]string{room.Channel, string(room.ID)}] = room.Room
	}
	exported := map[string]ExportedSession{}
	for route, session := range sessions {
		target := targetInKey(route.Parts(), known)
		if turn, found := latest[route]; found {
			target = exportedTarget(turn.Room, turn.Thread, turn.Requester().ID)
		}
		exported[strings.Join(route.Parts(), ":")] = ExportedSession{session.ID, target, session.Cwd}
	}
	return exported, err
}

// targetInKey is for a route whose turns are no longer on record. A key that
// names only a thread, or only the channel, leaves the chat empty.
func targetInKey(parts []string, known map[[2]string]channelbase.Room) ExportedTarget {
	parts = append(parts, "", "")
	if room, found := known[[2]string{parts[0], parts[1]}]; found {
		return exportedTarget(room, channelbase.ThreadID(parts[2]), "")
	}
	if room, found := known[[2]string{parts[0], parts[2]}]; found {
		return exportedTarget(room, "", channelbase.UserID(parts[1]))
	}
	return exportedTarget(channelbase.Room{Channel: parts[0]}, "", "")
}
