package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

// register makes a folder one of the daemon's workspaces, unless it is among
// known. At the limit, one that qtag added earlier and is idle makes way.
func (b *Bridge) register(ctx context.Context, cwd string, known []gjson.Result) error {
	if slices.ContainsFunc(known, func(w gjson.Result) bool { return w.Get("cwd").Str == cwd }) {
		return nil
	}
	for {
		_, err := b.api.post(ctx, "/workspaces", object{"cwd": cwd, "displayName": owner})
		switch r := refused(err); {
		case err == nil || r.code == codeWorkspaceKnown:
			return nil
		case r.code == codeWorkspaceLimit:
			i := slices.IndexFunc(known, func(w gjson.Result) bool { // the daemon refuses to remove a busy one
				return w.Get("displayName").Str == owner && b.api.remove(ctx, workspacePath(w.Get("cwd").Str)) == nil
			})
			if i < 0 {
				return fmt.Errorf("%w: %w", channelbase.ErrSessionLimit, err)
			}
			known = known[i+1:]
		case r.code == "workspace_nested":
			return fmt.Errorf("%w: the workspace %s contains or lies inside another of the daemon's; "+
				"start the daemon with --workspace naming an empty folder, and keep rooms' workspaces apart", channelbase.ErrAgentUnusable, cwd)
		case r.status == http.StatusBadRequest:
			return fmt.Errorf("%w: adding the workspace %s, which the daemon must see at that path: %w", channelbase.ErrAgentUnusable, cwd, err)
		default:
			return fmt.Errorf("adding the workspace %s: %w", cwd, err)
		}
	}
}
