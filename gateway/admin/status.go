package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/governor"
)

// GetStatus says how the gateway stands. It calls neither a platform nor an agent.
var GetStatus = Operation[None, Status]{http.MethodGet, "/status", (*service).status}

// Status is the gateway as a whole.
type Status struct {
	Running   bool                 `json:"running"`
	PID       int                  `json:"pid,omitempty"`
	StartedAt time.Time            `json:"startedAt,omitzero"`
	Channels  []channelbase.Status `json:"channels"`
	Agents    []AgentStatus        `json:"agents"`
	// Replicas are all that share the store. The fields above are those of the one
	// that answers, if one does.
	Replicas []Replica `json:"replicas,omitempty"`
	// Budgets are those of the process and of whole channels.
	Budgets []governor.Balance `json:"budgets"`
	Pauses  []governor.Pause   `json:"pauses"`
}

// AgentStatus is one agent, and the channels that share it.
type AgentStatus struct {
	Channels []string `json:"channels"`
	acp.Status
}

func (s *service) status(ctx context.Context, _ None) (status Status, err error) {
	if s.Live != nil {
		if status, err = s.Live.Status(ctx); err != nil {
			return status, err
		}
	}
	// A channel that has left the settings may still hold a backlog.
	stored, err := s.records.Statuses(ctx)
	if err != nil {
		return status, err
	}
	for _, name := range s.Settings().Channels.Names() {
		stored = append(stored, channelbase.Status{Channel: name, Link: channelbase.LinkStopped})
	}
	for _, channel := range stored {
		if !slices.ContainsFunc(status.Channels, func(live channelbase.Status) bool { return live.Channel == channel.Channel }) {
			status.Channels = append(status.Channels, channel)
		}
	}
	if s.Store.Shared() {
		if status.Replicas, err = s.replicas(ctx, None{}); err != nil {
			return status, err
		}
	}
	if s.Live == nil {
		status.adoptReports()
	}
	if status.Budgets, err = s.balances(ctx, s.channelsAsRooms(), ""); err != nil {
		return status, err
	}
	pauses, err := s.Pauses.List(ctx)
	status.Channels, status.Agents, status.Pauses = list(status.Channels), list(status.Agents), list(pauses)
	return status, err
}

// InTrouble reports whether the agent is down, or keeps going down.
func (a AgentStatus) InTrouble() bool {
	return a.CrashLoop || a.State != acp.StateReady && a.LastError != ""
}
