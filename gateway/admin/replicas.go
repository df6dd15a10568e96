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
	Report
}

func (s *service) replicas(ctx context.Context, _ None) ([]Replica, error) {
	living, err := s.Store.Replicas(ctx)
	if err != nil {
		return nil, err
	}
	rooms, err := s.records.RoomsByOwner(ctx)
	if err != nil {
		return nil, err
	}
	replicas := []Replica{}
	for _, replica := range living {
		report, err := loadReport(s.Store.Read(ctx), replica.ID)
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, Replica{replica, rooms[replica.ID], report})
	}
	return replicas, nil
}
