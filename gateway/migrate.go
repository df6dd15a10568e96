package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"qtag/acp"
	"qtag/governor"
	"qtag/internal/paths"
	"qtag/router"
	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/sqlite"
)

// Migration is what [Migrate] did.
type Migration struct {
	Rows        int `json:"rows"`
	Transcripts int `json:"transcripts"`
	// Audit is the chain as it was verified in PostgreSQL.
	Audit governor.AuditProof `json:"audit"`
	// Kept is the SQLite file, which is no longer used.
	Kept string `json:"kept"`
}

// Migrate copies the SQLite state in config.StateDir to the config's PostgreSQL,
// which must be unused, and the agent's transcripts to where replicas share them.
// No gateway may be running.
func Migrate(ctx context.Context, config Config) (m Migration, err error) {
	if config, err = config.checked(); err != nil {
		return m, err
	}
	file := filepath.Join(config.StateDir, sqlite.FileName)
	switch {
	case config.Settings.Store.URL == "" && config.Database == nil:
		return m, errors.New(`the settings need "store": {"url": "$DATABASE_URL"}, for the database to copy to`)
	case !exists(config.StateDir, sqlite.FileName):
		return m, fmt.Errorf("%s holds no SQLite state to copy", config.StateDir)
	}
	from, err := takeState(ctx, config.StateDir, config.Clock)
	if err != nil {
		return m, err
	}
	if m, err = config.copyState(ctx, from); err == nil {
		err = config.noteDatabase()
	}
	if err := errors.Join(err, from.Close()); err != nil {
		return m, err
	}
	m.Kept = file + ".migrated"
	return m, os.Rename(file, m.Kept)
}

func (c Config) copyState(ctx context.Context, from *store.DB) (m Migration, err error) {
	before, err := c.verifyAudit(ctx, from)
	if err != nil {
		return m, fmt.Errorf("nothing was copied: %w", err)
	}
	to, err := c.openPostgres(ctx)
	if err != nil {
		return m, err
	}
	defer to.Close()
	if m.Transcripts, err = c.shareTranscripts(ctx, from); err != nil {
		return m, fmt.Errorf("copy the agent's transcripts: %w", err)
	}
	if m.Rows, err = postgres.Import(ctx, to, from); err != nil {
		return m, err
	}
	if m.Audit, err = c.verifyAudit(ctx, to); err == nil && m.Audit != before {
		err = errors.New("its audit trail differs")
	}
	if err != nil {
		return m, fmt.Errorf("the copy is not to be used, and the SQLite state still stands: %w", err)
	}
	return m, nil
}

func (c Config) verifyAudit(ctx context.Context, db *store.DB) (governor.AuditProof, error) {
	audit, err := governor.NewAudit(ctx, governor.AuditConfig{Store: db, Logger: c.Logger, Clock: c.Clock})
	if err != nil {
		return governor.AuditProof{}, err
	}
	return audit.Verify(ctx, "")
}

func (c Config) shareTranscripts(ctx context.Context, from *store.DB) (copied int, err error) {
	routes, err := router.New(ctx, from, "")
	if err != nil {
		return 0, err
	}
	ids, err := routes.SessionIDs(ctx)
	if err != nil {
		return 0, err
	}
	sessions := map[string]bool{}
	for _, id := range ids {
		sessions[string(id)] = true
	}
	done := map[[2]string]bool{}
	for _, channel := range c.Settings.Channels {
		// Only a bridge knows where Qwen Code's own settings have put them so far.
		config := agentConfig(c.Settings, channel)
		config.Dir, config.HostEnv = filepath.Join(c.StateDir, "agents"), agentEnviron(c.Settings)
		bridge, err := acp.New(config)
		if err != nil {
			return copied, err
		}
		to := sharedTranscripts(c.Settings, channel, c.StateDir)
		for _, dir := range bridge.PrivateDirs() {
			if done[[2]string{to, dir}] || paths.Resolve(dir) == paths.Resolve(to) {
				continue
			}
			done[[2]string{to, dir}] = true
			files, err := copyTranscripts(to, dir, sessions)
			if copied += files; err != nil {
				return copied, err
			}
		}
	}
	return copied, nil
}
