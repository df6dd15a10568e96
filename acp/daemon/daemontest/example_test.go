package daemontest_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"

	"qtag/acp/acptest"
	"qtag/acp/daemon"
	"qtag/acp/daemon/daemontest"
)

// The bridge accepts a daemon that was started with qtag's settings, and no other.
func Example() {
	config := daemon.Config{Token: "the-daemon's-token", Logger: slog.New(slog.DiscardHandler)}
	lockdown, err := config.Settings()
	if err != nil {
		log.Panic(err)
	}
	fake := daemontest.New(daemontest.Config{Agent: &acptest.Agent{}, Token: config.Token, Workspace: os.TempDir(), Settings: lockdown})
	server := httptest.NewServer(fake)
	defer server.Close()
	defer fake.Close()

	config.URL = server.URL
	bridge, err := daemon.New(config)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("accepted:", bridge.Check(context.Background()) == nil)
	fake.Restart([]byte(`{}`))
	fmt.Println("accepted:", bridge.Check(context.Background()) == nil)
	// Output:
	// accepted: true
	// accepted: false
}
