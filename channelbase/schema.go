package channelbase

import "qtag/store"

// qtag_inbox has a row for every message and proactive turn. It is at once the
// queue (rows with finished_at = 0), the guard against repeats, and the record
// of what became of each.
var schema = store.Schema{Name: "channelbase", Steps: []string{`
	CREATE TABLE qtag_inbox (
		id           {{serial}},
		channel      TEXT NOT NULL,
		dedupe_key   TEXT NOT NULL,
		chat         TEXT NOT NULL,
		route        TEXT NOT NULL,
		origin       TEXT NOT NULL,
		state        TEXT NOT NULL,
		reason       TEXT NOT NULL,
		runs         BIGINT NOT NULL DEFAULT 0,
		side_effects BOOLEAN NOT NULL DEFAULT FALSE,
		isolated     BOOLEAN NOT NULL DEFAULT FALSE,
		checkpoint   TEXT NOT NULL DEFAULT '',
		created_at   BIGINT NOT NULL,
		finished_at  BIGINT NOT NULL,
		outcome      TEXT NOT NULL DEFAULT '',
		body         TEXT NOT NULL
	);
	CREATE UNIQUE INDEX qtag_inbox_key ON qtag_inbox (dedupe_key, channel);
	CREATE INDEX qtag_inbox_room ON qtag_inbox (channel, chat, finished_at);
	CREATE INDEX qtag_inbox_queue ON qtag_inbox (channel, route, id) WHERE finished_at = 0;

	CREATE TABLE qtag_outbox (
		id         {{serial}},
		channel    TEXT NOT NULL,
		chat       TEXT NOT NULL,
		priority   BIGINT NOT NULL,
		turn       BIGINT NOT NULL,
		purpose    TEXT NOT NULL,
		post       TEXT NOT NULL,
		created_at BIGINT NOT NULL,
		attempts   BIGINT NOT NULL DEFAULT 0,
		retry_at   BIGINT NOT NULL DEFAULT 0,
		retry_in   BIGINT NOT NULL DEFAULT 0,
		failed_at  BIGINT NOT NULL DEFAULT 0,
		last_error TEXT NOT NULL DEFAULT '',
		body       TEXT NOT NULL
	);
	CREATE INDEX qtag_outbox_queue ON qtag_outbox (channel, chat, failed_at, priority, id);

	CREATE TABLE qtag_rooms (
		channel      TEXT NOT NULL,
		chat         TEXT NOT NULL,
		kind         TEXT NOT NULL,
		title        TEXT NOT NULL,
		peer         TEXT NOT NULL,
		reply_handle TEXT NOT NULL DEFAULT '',
		language     TEXT NOT NULL DEFAULT '',
		shut_out     TEXT NOT NULL DEFAULT '',
		active_at    BIGINT NOT NULL DEFAULT 0,
		refusal      TEXT NOT NULL DEFAULT '',
		refused_at   BIGINT NOT NULL DEFAULT 0,
		PRIMARY KEY (channel, chat)
	);

	CREATE TABLE qtag_members (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		member  TEXT NOT NULL,
		name    TEXT NOT NULL,
		PRIMARY KEY (channel, chat, member)
	);
	CREATE INDEX qtag_members_groups ON qtag_members (channel, member);

	CREATE TABLE qtag_pairings (
		channel     TEXT NOT NULL,
		kind        TEXT NOT NULL,
		subject     TEXT NOT NULL,
		name        TEXT NOT NULL,
		code        TEXT NOT NULL,
		told        BIGINT NOT NULL,
		expires_at  BIGINT NOT NULL,
		approved_at BIGINT NOT NULL DEFAULT 0,
		PRIMARY KEY (channel, kind, subject)
	);

	CREATE TABLE qtag_marks (
		turn    BIGINT PRIMARY KEY,
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		body    TEXT NOT NULL
	);

	CREATE TABLE qtag_cards (
		card       TEXT PRIMARY KEY,
		channel    TEXT NOT NULL,
		owner      TEXT NOT NULL,
		live       BOOLEAN NOT NULL,
		created_at BIGINT NOT NULL,
		body       TEXT NOT NULL
	);
	CREATE INDEX qtag_cards_live ON qtag_cards (channel, owner) WHERE live;

	CREATE TABLE qtag_owners (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		replica TEXT NOT NULL,
		PRIMARY KEY (channel, chat)
	);

	CREATE TABLE qtag_calls (
		channel TEXT NOT NULL,
		month   TEXT NOT NULL,
		calls   BIGINT NOT NULL,
		PRIMARY KEY (channel, month)
	)`,
}}
