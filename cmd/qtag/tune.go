package main

import (
	"crypto/x509"

	"modernc.org/sqlite"
)

// tuneProcess makes the process-wide choices that a library may not.
func tuneProcess() {
	// As durable as fsync, and what SQLite's own builds use. Where the system has
	// no such call, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	// The first connection needs these, and parsing them takes as long as the rest
	// of the start.
	go func() { _, _ = x509.SystemCertPool() }()
}
