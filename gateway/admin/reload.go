package admin

import (
	"context"
	"net/http"

	"qtag/gateway/settings"
)

// Reload has the running gateway read its settings file again. If the new
// settings are bad, it answers 422 with every problem, and the old ones stay.
var Reload = Operation[None, Reloaded]{http.MethodPost, "/workspace/channel/reload", (*service).reload}

// Reloaded is what a reload did.
type Reloaded struct {
	// Changed are the settings that are now different, and NeedRestart those that
	// differ in the file and are not in force.
	Changed     []settings.Path `json:"changed"`
	NeedRestart []settings.Path `json:"needRestart"`
	// The rest are names of channels. NewAgent's sessions move at their next turn.
	Started     []string `json:"started,omitempty"`
	Stopped     []string `json:"stopped,omitempty"`
	Reconnected []string `json:"reconnected,omitempty"`
	NewAgent    []string `json:"newAgent,omitempty"`

	Warnings []settings.Problem `json:"warnings,omitempty"`
}

func (s *service) reload(ctx context.Context, _ None) (Reloaded, error) {
	if s.Live == nil {
		return Reloaded{}, &Error{http.StatusConflict, `no gateway is running; the next one will read the file, and "qtag doctor" checks it`}
	}
	report, err := s.Live.Reload(ctx)
	if err != nil {
		return report, &Error{http.StatusUnprocessableEntity, "the old settings stay in force:\n" + err.Error()}
	}
	report.Changed, report.NeedRestart = list(report.Changed), list(report.NeedRestart)
	return report, nil
}
