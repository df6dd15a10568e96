package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"qtag/gateway/admin"
	"qtag/internal/lanes"
	"qtag/store"
)

const (
	// replicaControls holds a folder for each replica's control socket.
	replicaControls = "controls"
	reportEvery     = time.Second
	// probeLimit keeps a frozen replica from holding up a command.
	probeLimit = 2 * time.Second
)

// controlPrefix starts the folders of this machine's replicas, whose sockets are
// the only ones that can be reached.
func controlPrefix() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.4x-", sha256.Sum256([]byte(host)))
}

func localControls(stateDir string) []string {
	folders, _ := fs.Glob(os.DirFS(stateDir), replicaControls+"/"+controlPrefix()+"*") // fails only for a bad pattern
	for i, folder := range folders {
		folders[i] = filepath.Join(stateDir, folder)
	}
	return folders
}

// listenAsReplica also clears away the sockets of this machine's killed replicas.
func listenAsReplica(ctx context.Context, stateDir string) (net.Listener, error) {
	for _, folder := range localControls(stateDir) {
		if conn, err := dialSocket(ctx, folder); err == nil {
			_ = conn.Close() // nothing was written
		} else if exists(folder, controlName) {
			_ = os.RemoveAll(folder) // litter that stays does no harm
		}
	}
	if err := os.MkdirAll(filepath.Join(stateDir, replicaControls), 0o700); err != nil {
		return nil, err
	}
	return listenSocket(filepath.Join(stateDir, replicaControls, controlPrefix()+rand.Text()[:8]))
}

// connectShared prefers a replica on this machine, which needs no URL.
func connectShared(ctx context.Context, stateDir string) (*Connection, error) {
	for _, folder := range localControls(stateDir) {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, folder) }
		if connection := newConnection(dial, func() error { return nil }); answers(ctx, connection.Client) {
			return connection, nil
		}
	}
	db, err := openNoted(ctx, stateDir)
	if err != nil {
		return nil, err
	}
	return connectResting(ctx, stateDir, db)
}

func answers(ctx context.Context, client *admin.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, client.URL, nil)
	if err != nil {
		return false
	}
	response, err := client.HTTP.Do(request)
	return err == nil && response.Body.Close() == nil
}

// report stores how this replica stands whenever that changes, for the others to show.
func (g *Gateway) report(ctx context.Context) error {
	told, toldAs := admin.Report{}, ""
	for lanes.Sleep(ctx, g.config.Clock, reportEvery) == nil {
		now, id, current := admin.Report{}, g.db.Replica(), g.lineup.Load()
		for _, c := range current.channels {
			link, problem := c.Link()
			if failure := c.failure.Load(); failure != nil {
				problem = c.Mask((*failure).Error())
			}
			now.Links = append(now.Links, admin.LinkReport{Channel: c.Name(), Link: link, Problem: problem})
		}
		for _, a := range current.agents {
			now.Agents = append(now.Agents, admin.AgentStatus{Channels: a.channels, Status: a.bridge.Status()})
		}
		if id != "" && (id != toldAs || !reflect.DeepEqual(now, told)) && now.Save(ctx, g.db, id) == nil {
			told, toldAs = now, id
		}
	}
	return nil
}

// storeProblem says why the gateway cannot store or serve what it receives, if
// it cannot, in words that anyone may read.
func (g *Gateway) storeProblem(ctx context.Context) string {
	switch err := g.db.Check(ctx); {
	case errors.Is(err, store.ErrUnreachable):
		return store.ErrUnreachable.Error()
	case errors.Is(err, store.ErrLeaseLost), err == nil && g.db.Shared() && g.db.Replica() == "":
		return "this replica holds no lease"
	case err != nil:
		return "the store is failing"
	}
	return ""
}
