package admin

import (
	"context"
	"encoding/json"
	"slices"

	"qtag/channelbase"
	"qtag/store"
)

var reportSchema = store.Schema{Name: "reports", Steps: []string{
	`CREATE TABLE qtag_reports (replica TEXT PRIMARY KEY, body TEXT NOT NULL)`,
}}

// Report is what only a replica knows of itself.
type Report struct {
	Links  []LinkReport  `json:"links"`
	Agents []AgentStatus `json:"agents"`
}

// LinkReport is a replica's own connection to a channel's platform.
type LinkReport struct {
	Channel string           `json:"channel"`
	Link    channelbase.Link `json:"link"`
	Problem string           `json:"problem,omitempty"`
}

// Save puts a report where [GetStatus] finds it, and drops those of replicas that are gone.
func (r Report) Save(ctx context.Context, db *store.DB, replica string) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Do(`DELETE FROM qtag_reports WHERE replica = $1 OR replica NOT IN (SELECT id FROM qtag_replicas)`, replica); err != nil {
			return err
		}
		return tx.Do(`INSERT INTO qtag_reports (replica, body) VALUES ($1, $2)`, replica, string(body))
	})
}

// loadReport gives empty lists for a replica that is yet to report.
func loadReport(r store.Reader, replica string) (report Report, err error) {
	body, reported, err := store.One(r, store.Column[[]byte], `SELECT body FROM qtag_reports WHERE replica = $1`, replica)
	if reported {
		err = json.Unmarshal(body, &report)
	}
	return Report{list(report.Links), list(report.Agents)}, err
}

// adoptReports has a process that is no replica show each channel as the replicas
// have it: up if any has it up.
func (s *Status) adoptReports() {
	for _, replica := range slices.Backward(s.Replicas) {
		s.Running, s.StartedAt = true, replica.JoinedAt
		for _, link := range replica.Links {
			i := slices.IndexFunc(s.Channels, func(c channelbase.Status) bool { return c.Channel == link.Channel })
			if i >= 0 && s.Channels[i].Link != channelbase.LinkUp {
				s.Channels[i].Link, s.Channels[i].Problem = link.Link, link.Problem
			}
		}
	}
}
