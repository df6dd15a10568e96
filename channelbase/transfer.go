package channelbase

import (
	"context"

	"qtag/router"
	"qtag/store"
)

// AddRoom records a room that was known elsewhere, so that it can be addressed
// before it speaks. One that is on record stays as it is.
func (r *Records) AddRoom(tx *store.Tx, room Room) error {
	return tx.Do(`INSERT INTO qtag_rooms (channel, chat, kind, title, peer) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (channel, chat) DO NOTHING`,
		room.Channel, store.Text(room.ID), room.Kind, store.Text(room.Title), store.Text(room.Peer))
}

// AddPairing admits a user or a group that was approved elsewhere.
func (r *Records) AddPairing(tx *store.Tx, channel string, kind PairingKind, id string) error {
	return tx.Do(`INSERT INTO qtag_pairings (channel, kind, subject, name, code, told, expires_at, approved_at) VALUES ($1, $2, $3, '', '', 0, 0, $4)
		ON CONFLICT (channel, kind, subject) DO UPDATE SET code = '', expires_at = 0, approved_at = $4 WHERE qtag_pairings.approved_at = 0`,
		channel, kind, store.Text(id), r.now())
}

// LatestTurns returns each route's latest turn that is on record and was not refused.
func (r *Records) LatestTurns(ctx context.Context) (map[router.Key]*Turn, error) {
	entries, err := store.All(r.db.Read(ctx), scanEntry, selectEntry+`WHERE id IN (SELECT MAX(id) FROM qtag_inbox WHERE state <> 'refused' GROUP BY channel, route)`)
	turns := map[router.Key]*Turn{}
	for _, e := range entries {
		turns[e.Route] = &e.Turn
	}
	return turns, err
}

// WorkspaceOf is [ChannelBase.Workspace] with no channel, given the room's
// [RoomSettings.Cwd] and an absolute [Config.StateDir].
func WorkspaceOf(room Room, cwd, stateDir string) string {
	return folders{state: stateDir}.workspace(room, cwd)
}
