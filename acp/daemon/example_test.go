package daemon_test

import (
	"fmt"

	"qtag/acp/daemon"
)

// Write config.Settings() to the file, and start the daemon with config.Environment().
func Example() {
	config := daemon.Config{URL: "http://127.0.0.1:4170", Token: "the-daemon's-token", SettingsFile: "/etc/qtag/daemon.json"}
	bridge, err := daemon.New(config)
	fmt.Println(bridge.Status().State, err)
	fmt.Println(config.Environment()["QWEN_CODE_SYSTEM_SETTINGS_PATH"])

	_, err = daemon.New(daemon.Config{URL: config.URL})
	fmt.Println(err)
	// Output:
	// new <nil>
	// /etc/qtag/daemon.json
	// daemon: Config.Token: a token is required
}
