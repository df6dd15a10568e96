package channelbase

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"qtag/store"
)

// Room is one chat on one channel.
type Room struct {
	Channel string `json:"channel"`
	Chat
}

// Slug names the room's folders: the first 16 hex digits of the SHA-256 of its
// chat id, since ids themselves are not safe as file names.
func (r Room) Slug() string {
	sum := sha256.Sum256([]byte(r.ID))
	return hex.EncodeToString(sum[:slugLength/2])
}

const slugLength = 16

// ErrUnknownRoom is returned for a chat that has never spoken and whose kind
// was not given, so that the platform could not be told where to post.
var ErrUnknownRoom = errors.New("no message has come from that chat, and its kind was not given")

// remember keeps what a message shows of its room and its sender.
func (e *env) remember(tx *store.Tx, a arrival) error {
	if a.Chat.ID == "" {
		return nil
	}
	if a.access.Room != "" {
		if err := e.logShutOut(tx, a); err != nil {
			return err
		}
	}
	var language Language
	if guess, sure := detectLanguage(a.Text); sure && (guess == Chinese || a.turn.Origin != OriginCommand) {
		language = guess
	}
	err := tx.Do(`INSERT INTO qtag_rooms (channel, chat, kind, title, peer, reply_handle, language, shut_out, active_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (channel, chat) DO UPDATE SET
			kind = excluded.kind, shut_out = excluded.shut_out, active_at = excluded.active_at,
			title = COALESCE(NULLIF(excluded.title, ''), qtag_rooms.title),
			peer = COALESCE(NULLIF(excluded.peer, ''), qtag_rooms.peer),
			reply_handle = COALESCE(NULLIF(excluded.reply_handle, ''), qtag_rooms.reply_handle),
			language = COALESCE(NULLIF(excluded.language, ''), qtag_rooms.language)`,
		e.name, string(a.Chat.ID), string(a.Chat.Kind), store.Text(a.Chat.Title), string(a.Chat.Peer),
		a.ReplyHandle, string(language), string(a.access.Room), e.now())
	if err == nil && a.refusal != nil && a.refusal.Reason != ReasonMentionRequired {
		err = tx.Do(`UPDATE qtag_rooms SET refusal = $3, refused_at = $4 WHERE channel = $1 AND chat = $2`, e.name, a.Chat.ID, a.refusal.Reason, e.now())
	}
	if err != nil || !a.Chat.IsGroup() || a.access.Room != "" || a.Sender.ID == "" {
		return err
	}
	return tx.Do(`INSERT INTO qtag_members (channel, chat, member, name) VALUES ($1, $2, $3, $4)
		ON CONFLICT (channel, chat, member) DO UPDATE SET name = excluded.name WHERE excluded.name NOT IN ('', qtag_members.name)`,
		e.name, string(a.Chat.ID), string(a.Sender.ID), store.Text(a.Sender.Name))
}

// logShutOut names a refused room once, so that an operator can admit it.
func (e *env) logShutOut(tx *store.Tx, a arrival) error {
	before, err := e.shutOut(tx, a.Chat.ID)
	if before != a.access.Room {
		tx.AfterCommit(func() {
			e.log.Warn("a room is not admitted", "chat", a.Chat.ID, "title", a.Chat.Title, "kind", a.Chat.Kind, "reason", a.access.Room)
		})
	}
	return err
}

func (in *inbox) HandleRemoval(ctx context.Context, chat ChatID) error {
	in.log.Warn("the bot was removed from a chat", "chat", chat)
	_, err := in.db.Exec(ctx, `UPDATE qtag_rooms SET shut_out = $3 WHERE channel = $1 AND chat = $2`, in.name, chat, ReasonRemoved)
	return err
}

// checkPresent returns a refusal for a chat that the bot has been taken out of.
func (e *env) checkPresent(r store.Reader, chat ChatID) error {
	reason, err := e.shutOut(r, chat)
	if reason == ReasonRemoved {
		return &Refusal{Reason: reason}
	}
	return err
}

func (e *env) shutOut(r store.Reader, chat ChatID) (Reason, error) {
	reason, _, err := store.One(r, store.Column[Reason], `SELECT shut_out FROM qtag_rooms WHERE channel = $1 AND chat = $2`, e.name, chat)
	return reason, err
}

// findChat completes a chat from what its messages have shown.
func (e *env) findChat(r store.Reader, chat Chat) (full Chat, known bool, err error) {
	full, known, err = store.One(r, func(row store.Row) (c Chat, err error) {
		err = row.Scan(&c.ID, &c.Kind, &c.Title, &c.Peer)
		return c, err
	}, `SELECT chat, kind, title, peer FROM qtag_rooms WHERE channel = $1 AND chat = $2`, e.name, chat.ID)
	switch {
	case known || err != nil:
		return full, known, err
	case chat.ID == "" || chat.Kind != ChatGroup && chat.Kind != ChatDirect:
		return chat, false, fmt.Errorf("chat %q: %w", chat.ID, ErrUnknownRoom)
	}
	return chat, false, nil
}

// ensureRoom is findChat for a chat that is about to be addressed.
func (e *env) ensureRoom(tx *store.Tx, chat Chat) (Chat, error) {
	chat, known, err := e.findChat(tx, chat)
	if known || err != nil {
		return chat, err
	}
	return chat, tx.Do(`INSERT INTO qtag_rooms (channel, chat, kind, title, peer) VALUES ($1, $2, $3, $4, $5)`,
		e.name, chat.ID, chat.Kind, store.Text(chat.Title), chat.Peer)
}

// Room returns a room that the channel knows, or [ErrUnknownRoom].
func (c *ChannelBase) Room(ctx context.Context, id ChatID) (Room, error) {
	chat, _, err := c.env.findChat(c.env.db.Read(ctx), Chat{ID: id})
	return c.env.room(chat), err
}

// language is what qtag speaks in a room: the setting, else what the room last
// wrote, else the script of its title.
func (e *env) language(r store.Reader, chat Chat) Language {
	if language := e.settings(chat).Language; language == English || language == Chinese {
		return language
	}
	// A message in the wrong language is better than none.
	language, _, _ := store.One(r, store.Column[Language], `SELECT language FROM qtag_rooms WHERE channel = $1 AND chat = $2`, e.name, chat.ID)
	if language == "" {
		language, _ = detectLanguage(chat.Title)
	}
	return language
}

// members lists who has spoken in a group.
func (e *env) members(r store.Reader, chat ChatID) ([]Member, error) {
	return store.All(r, func(row store.Row) (m Member, err error) {
		err = row.Scan(&m.ID, &m.Name)
		return m, err
	}, `SELECT member, name FROM qtag_members WHERE channel = $1 AND chat = $2`, e.name, chat)
}
