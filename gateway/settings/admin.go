package settings

import (
	"net"

	"qtag/internal/secret"
)

// Admin is the settings of the admin server.
type Admin struct {
	// Listen is its host and port. With none, the server is off.
	Listen string `json:"listen,omitzero" holds:"argument"`
	Token  string `json:"token,omitzero" holds:"credential"`
}

func (a *Admin) check(d *decoder, at Path) {
	d.checkListen(a.Listen, at.Key("listen"), "127.0.0.1:8788")
	if err := secret.CheckToken(a.Token); err != nil && a.Token != "" {
		d.fail(at.Key("token"), "%v", err)
	} else if a.Token == "" && a.Listen != "" {
		d.fail(at.Key("token"), `is required; "openssl rand -hex 24" makes a good one`)
	}
}

func (d *decoder) checkListen(address string, at Path, example string) {
	if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
		d.fail(at, "must be a host and a port, such as %q", example)
	}
}
