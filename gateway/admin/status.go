package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"qtag/acp"
	"qtag/channelbase"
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
	for _, channel := range stored {
		if !slices.ContainsFunc(status.Channels, func(live channelbase.Status) bool { return live.Channel == channel.Channel }) {
			status.Channels = append(status.Channels, channel)
		}
	}
	status.Channels, status.Agents = list(status.Channels), list(status.Agents)
	return status, err
}

// InTrouble reports whether the agent is down, or keeps going down.
func (a AgentStatus) InTrouble() bool {
	return a.CrashLoop || a.State != acp.StateReady && a.LastError != ""
}
