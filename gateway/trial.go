package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"qtag/acp/daemon"
	"qtag/channelbase"
	"qtag/router"
)

// within is context.WithTimeout on the gateway's clock, with a cause in words.
func (g *Gateway) within(ctx context.Context, limit time.Duration, cause string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := g.config.Clock.AfterFunc(limit, func() { cancel(fmt.Errorf("%s within %v", cause, limit)) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

func (g *Gateway) tryCredentials(ctx context.Context, adapter platform) error {
	ctx, cancel := g.within(ctx, 30*time.Second, "the platform did not answer")
	defer cancel()
	if err := adapter.CheckCredentials(ctx); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return nil
}

// tryAgent opens a session in an empty folder, lets use have it, and closes it.
func (g *Gateway) tryAgent(ctx context.Context, bridge channelbase.Bridge, use func(context.Context, router.SessionID) error) error {
	ctx, cancel := g.within(ctx, 2*time.Minute, "the agent did not answer")
	defer cancel()
	cwd := filepath.Join(g.config.StateDir, "trial")
	if served, ok := bridge.(*daemon.Bridge); ok {
		if err := served.Check(ctx); err != nil || use == nil {
			return err
		}
		cwd = "" // the daemon's own, since it would keep another as a workspace
	} else if err := os.MkdirAll(cwd, 0o700); err != nil {
		return err
	}
	id, err := bridge.Open(ctx, channelbase.SessionSpec{Route: "trial", Cwd: cwd, Mode: channelbase.ModeAsk})
	if err != nil {
		return err
	}
	if use != nil {
		err = use(ctx, id)
	}
	return errors.Join(err, bridge.Close(ctx, id))
}
