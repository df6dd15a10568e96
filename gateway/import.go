package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"qtag/gateway/admin"
	"qtag/gateway/internal/qwenstate"
	"qtag/gateway/settings"
	"qtag/scheduler"
)

// ImportOptions say where Qwen Code's state is, and how to take it.
type ImportOptions struct {
	admin.Actor
	// From is Qwen Code's home. The default is $QWEN_HOME, or else ~/.qwen.
	From string
	// Workspace is the folder that Qwen Code was started in, whose pairings a
	// channel with no cwd had. The default is the working directory.
	Workspace string
	// EnableJobs confirms the jobs that were enabled there, in the same workspace.
	EnableJobs bool
	// Progress, if set, hears how far the import has come.
	Progress func(done, total int)
}

// ImportReport is what [Import] did.
type ImportReport struct {
	Jobs     Tally `json:"jobs"`
	Memory   Tally `json:"memory"`
	Pairings Tally `json:"pairings"`
	Sessions Tally `json:"sessions"`
	// Disabled are the imported jobs that will not fire until someone enables them.
	Disabled []DisabledJob `json:"disabled"`
	Skipped  []Skipped     `json:"skipped"`
}

// Tally counts what an import added, and what an earlier one had.
type Tally struct {
	New    int `json:"new"`
	Before int `json:"before"`
}

// DisabledJob is a job, and what to know before enabling it.
type DisabledJob struct {
	scheduler.Job
	Caution string `json:"caution,omitempty"`
}

// Skipped is something that was left behind.
type Skipped struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Import copies Qwen Code's jobs, memory, pairings and sessions into the state,
// for the channels that have the same names in the settings. It can be repeated,
// and a gateway may be running. It creates the state if there is none.
func Import(ctx context.Context, config Config, options ImportOptions) (report ImportReport, err error) {
	if config, err = config.checked(); err != nil {
		return report, err
	}
	p := &importPlan{Config: config, options: options, report: &report}
	if p.options.From, err = settings.AbsolutePath(cmp.Or(options.From, config.Settings.Getenv("QWEN_HOME"), "~/.qwen"), homeOf(config.Settings.Getenv)); err != nil {
		return report, err
	}
	if p.options.Workspace, err = filepath.Abs(options.Workspace); err != nil {
		return report, err
	}
	if p.state, err = qwenstate.Read(p.options.From); err != nil {
		return report, err
	}
	connection, err := connectOrCreate(ctx, config)
	if err != nil {
		return report, err
	}
	defer connection.Close()
	known, err := admin.ListRooms.Call(ctx, connection.Client, admin.RoomQuery{})
	if err != nil {
		return report, err
	}
	report.Disabled, report.Skipped = []DisabledJob{}, []Skipped{}
	p.draw(known)
	err = p.carryOut(ctx, connection.Client)
	return report, err
}

func homeOf(getenv func(string) string) string { return cmp.Or(getenv("HOME"), getenv("USERPROFILE")) }

func connectOrCreate(ctx context.Context, config Config) (*Connection, error) {
	connection, err := Connect(ctx, config.StateDir)
	if !errors.Is(err, ErrNoState) {
		return connection, err
	}
	g, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := g.Close(); err != nil {
		return nil, err
	}
	return Connect(ctx, config.StateDir)
}

func (p *importPlan) carryOut(ctx context.Context, client *admin.Client) error {
	for i, step := range p.steps {
		if p.options.Progress != nil {
			p.options.Progress(i, len(p.steps))
		}
		step.item.Actor = p.options.Actor
		result, err := admin.Import.Call(ctx, client, step.item)
		if err != nil {
			return fmt.Errorf("%s: %w; what came before it is kept, and the import can be repeated", step.what, err)
		}
		step.tally.New, step.tally.Before = step.tally.New+result.New, step.tally.Before+result.Before
		for _, why := range result.Refused {
			p.skip(step.what, "%s", why)
		}
		if result.Job != nil && !result.Job.Enabled {
			p.report.Disabled = append(p.report.Disabled, DisabledJob{*result.Job, step.caution})
		}
	}
	return nil
}

// transcriptDir is where a channel's Qwen Code will look for its sessions.
func (p *importPlan) transcriptDir(c settings.Channel) string {
	if p.Settings.Store.URL != "" || p.Database != nil {
		return sharedTranscripts(p.Settings, c, p.StateDir)
	}
	variables := agentConfig(p.Settings, c).Env
	getenv := func(name string) string {
		if value, set := variables[name]; set {
			return value
		}
		return p.Settings.Getenv(name)
	}
	dir, _ := settings.AbsolutePath(cmp.Or(getenv(runtimeVariable), getenv("QWEN_HOME"), "~/.qwen"), homeOf(getenv)) // With no home it holds none.
	return dir
}

// bringTranscript reports whether the agent will find a session, after copying it if need be.
func (p *importPlan) bringTranscript(c settings.Channel, session string) (bool, error) {
	to := p.transcriptDir(c)
	if p.transcripts[to] == nil {
		names, _ := fs.Glob(os.DirFS(to), "projects/*/chats/*.jsonl") // fails only for a bad pattern
		p.transcripts[to] = map[string]bool{}
		for _, name := range names {
			p.transcripts[to][filepath.Base(name)] = true
		}
	}
	if p.transcripts[to][session+".jsonl"] {
		return true, nil
	}
	copied, err := copyTranscripts(to, p.options.From, map[string]bool{session: true})
	return copied > 0, err
}
