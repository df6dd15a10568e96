// Package admin is what an operator can do with qtag, as a JSON API over HTTP.
//
// Each operation is one value, such as [ListRooms], that knows its route and its
// types. [NewHandler] serves them all, and the same value makes the call:
//
//	rooms, err := admin.ListRooms.Call(ctx, client, admin.RoomQuery{})
//
// Operations work on the store, so they need no running gateway. The handler
// checks nobody's identity: serve it only where all callers are operators.
package admin

import (
	"context"
	"net/http"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/governor"
	"qtag/memory"
	"qtag/scheduler"
	"qtag/store"
)

// Config describes what the API works on. The first three fields are required.
type Config struct {
	Store *store.DB
	Features
	// Settings returns those in force, or their outline.
	Settings func() *settings.File
	// Live is the running gateway, if there is one.
	Live Live
	// StateDir is where a backup finds the files.
	StateDir string
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Features are qtag's own, on the same store.
type Features struct {
	Approvals *governor.Approvals
	Audit     *governor.Audit
	Budgets   *governor.Budgets
	Pauses    *governor.Pauses
	Scheduler *scheduler.Scheduler
	Memory    *memory.Memory
}

// Live is what only a running gateway knows.
type Live interface {
	// Status describes its channels and agents.
	Status(ctx context.Context) (Status, error)
	// Reload applies the settings file as it now is.
	Reload(ctx context.Context) (Reloaded, error)
	// Channel returns one by name, or nil.
	Channel(name string) *channelbase.ChannelBase
}

// service is what operations run on.
type service struct {
	Config
	records *channelbase.Records
}

// route is an operation, whatever its types.
type route interface {
	pattern() string
	mount(mux *http.ServeMux, s *service)
}

// NewHandler brings the store's tables up to date and returns the API.
func NewHandler(ctx context.Context, config Config) (http.Handler, error) {
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	s := &service{Config: config}
	var err error
	if s.records, err = channelbase.OpenRecords(ctx, config.Store, config.Clock); err != nil {
		return nil, err
	}
	if config.Store.Shared() {
		if err := config.Store.Migrate(ctx, reportSchema); err != nil {
			return nil, err
		}
	}
	mux := http.NewServeMux()
	for _, r := range routes() {
		r.mount(mux, s)
	}
	return mux, nil
}

// Routes lists the API's routes as patterns of [http.ServeMux].
func Routes() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.pattern())
	}
	return patterns
}

func routes() []route {
	return []route{
		GetStatus, ListRooms, Explain,
		ListPairings, ApprovePairing, RevokePairing,
		Reload, Import, Export, Backup,
		ListApprovals, Approve, Deny,
		Pause, Resume,
		ListBudgets, TopUpBudget, ListSpend, ExportSpend,
		SearchAudit, ExportAudit, VerifyAudit,
		ListJobs, GetJob, AddJob, RunJob, EnableJob, DisableJob, CancelJob,
		ReadMemory, WriteMemory, ReadSessionMemory, WriteSessionMemory,
		ListUndelivered, Resend, ListReplicas, ListReasons, ListSpendDays,
	}
}
