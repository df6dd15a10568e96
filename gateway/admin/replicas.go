package admin

import (
	"context"
	"net/http"

	"qtag/store"
)

// ListReplicas lists the processes that share the store, oldest first. With SQLite there are none.
var ListReplicas = Operation[None, []Replica]{http.MethodGet, "/workspace/replicas", (*service).replicas}

// Replica is a process, and how many rooms it owns.
type Replica struct {
	store.Replica
	Rooms int `json:"rooms"`
}

func (s *service) replicas(ctx context.Context, _ None) ([]Replica, error) {
	living, err := s.Store.Replicas(ctx)
	if err != nil {
		return nil, err
	}
	rooms, err := s.records.RoomsByOwner(ctx)
	replicas := []Replica{}
	for _, replica := range living {
		replicas = append(replicas, Replica{replica, rooms[replica.ID]})
	}
	return replicas, err
}
