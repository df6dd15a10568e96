package main

import (
	"crypto/x509"
	"os"
	"runtime"

	"modernc.org/sqlite"
)

const leastProcessors = 3

// tuneProcess makes the process-wide choices that a library may not.
func tuneProcess() {
	// As durable as fsync, and what SQLite's own builds use. Where the system has
	// no such call, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	// The disk sync and the read from the agent each hold a processor while they
	// wait. With only two, everything else would wait for the runtime to notice.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < leastProcessors {
		runtime.GOMAXPROCS(leastProcessors)
	}
	// The first connection needs these, and parsing them takes as long as the rest
	// of the start.
	go func() { _, _ = x509.SystemCertPool() }()
}
