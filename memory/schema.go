package memory

import "qtag/store"

// The tables name entries by their hashes. The words are the Storage's.
var schema = store.Schema{Name: "memory", Steps: []string{`
	CREATE TABLE qtag_memory_sessions (
		channel TEXT NOT NULL,
		route   TEXT NOT NULL,
		turns   BIGINT NOT NULL DEFAULT 0,
		version TEXT NOT NULL DEFAULT '',
		partial BOOLEAN NOT NULL DEFAULT FALSE,
		told    TEXT NOT NULL DEFAULT '',
		PRIMARY KEY (channel, route)
	);

	CREATE TABLE qtag_memory_baselines (
		channel TEXT NOT NULL,
		route   TEXT NOT NULL,
		entries TEXT NOT NULL,
		PRIMARY KEY (channel, route)
	);

	CREATE TABLE qtag_memory_numbers (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		number  BIGINT NOT NULL,
		entry   BIGINT NOT NULL,
		PRIMARY KEY (channel, chat, number)
	);
	CREATE UNIQUE INDEX qtag_memory_numbers_entry ON qtag_memory_numbers (channel, chat, entry);

	CREATE TABLE qtag_memory_intents (
		channel  TEXT NOT NULL,
		chat     TEXT NOT NULL,
		revision TEXT NOT NULL,
		made_at  BIGINT NOT NULL,
		event    TEXT NOT NULL,
		PRIMARY KEY (channel, chat, revision)
	);

	CREATE TABLE qtag_memory_compactions (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		turn    BIGINT NOT NULL,
		body    TEXT NOT NULL,
		PRIMARY KEY (channel, chat)
	);
`}}
