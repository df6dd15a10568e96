package admin

import (
	"context"
	"net/http"

	"qtag/governor"
)

var (
	// Pause cancels the running turns of a place, and declines new ones.
	Pause = Operation[PauseOrder, PauseResult]{http.MethodPost, "/workspace/pause", (*service).pause}
	// Resume lifts the pause of that very place.
	Resume = Operation[PauseOrder, PauseResult]{http.MethodPost, "/workspace/resume", (*service).resume}
)

// PauseOrder names a room, a channel or, with neither, everything.
type PauseOrder struct {
	Actor
	Place
	Note string `json:"note,omitempty"`
}

// PauseResult says whether anything changed, and lists every pause that is now in force.
type PauseResult struct {
	Changed bool             `json:"changed"`
	Pauses  []governor.Pause `json:"pauses"`
}

func (s *service) pause(ctx context.Context, in PauseOrder) (PauseResult, error) {
	return s.changePause(ctx, in.Place, func(target governor.PauseTarget) (bool, error) {
		return s.Pauses.Pause(ctx, target, in.member(), in.Note)
	})
}

func (s *service) resume(ctx context.Context, in PauseOrder) (PauseResult, error) {
	return s.changePause(ctx, in.Place, func(target governor.PauseTarget) (bool, error) {
		return s.Pauses.Resume(ctx, target, in.member())
	})
}

func (s *service) changePause(ctx context.Context, place Place, change func(governor.PauseTarget) (bool, error)) (out PauseResult, err error) {
	room, err := s.locate(ctx, place)
	if err != nil {
		return out, err
	}
	if out.Changed, err = change(governor.PauseTarget{Channel: room.Channel, Chat: room.ID}); err != nil {
		return out, err
	}
	pauses, err := s.Pauses.List(ctx)
	out.Pauses = list(pauses)
	return out, err
}
