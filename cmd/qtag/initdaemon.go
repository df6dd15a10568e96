package main

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/atomicfile"
)

// daemonSetup is what "init --daemon" wrote, and what each daemon must be started with.
type daemonSetup struct {
	Written []string      `json:"written"`
	Daemons []daemonStart `json:"daemons"`
}

type daemonStart struct {
	URL         string            `json:"url"`
	Environment map[string]string `json:"environment"`
}

// initDaemons writes the settings of the daemons that qtag's own name, and first
// those, if there are none. A daemon's file holds no one's edits, so it is replaced.
func initDaemons(cmd *cobra.Command, first starter, path, state string) error {
	var setup daemonSetup
	var file *settings.File
	var err error
	if refuseExisting(path) != nil && !cmd.Flag("daemon-url").Changed {
		file, err = settings.Load(path, os.Environ())
	} else if file, err = first.parse(path); err == nil {
		setup.Written, err = first.write(path)
	}
	if err != nil {
		return err
	}
	daemons := gateway.Daemons(file, state)
	if len(daemons) == 0 {
		return errors.New(path + ` names no daemon; set "agent": {"daemon": {"url": "http://127.0.0.1:4170", "token": "$QWEN_SERVER_TOKEN"}} there first`)
	}
	for _, config := range daemons {
		data, err := config.Settings()
		if err = errors.Join(err, os.MkdirAll(state, 0o700)); err != nil {
			return err
		}
		if err := atomicfile.Write(config.SettingsFile, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
			return err
		}
		setup.Written = append(setup.Written, config.SettingsFile)
		setup.Daemons = append(setup.Daemons, daemonStart{config.URL, config.Environment()})
	}
	return present(cmd, setup, showDaemons)
}

// parse reads the first settings before they are written, and before the bot has credentials.
func (s starter) parse(path string) (*settings.File, error) {
	if os.Getenv("QWEN_SERVER_TOKEN") == "" {
		return nil, errors.New(`set QWEN_SERVER_TOKEN first, for qtag and the daemon alike; "openssl rand -hex 24" makes a good one`)
	}
	return settings.Parse(path, s.text(), append(os.Environ(), s.Prefix+"_CLIENT_ID=later", s.Prefix+"_CLIENT_SECRET=later"))
}

func showDaemons(s *screen, setup daemonSetup) {
	showWritten(s, setup.Written)
	for _, start := range setup.Daemons {
		s.line(`Start "qwen serve" at %s with its QWEN_SERVER_TOKEN, and with:`, start.URL)
		for _, name := range slices.Sorted(maps.Keys(start.Environment)) {
			value, _ := syntax.Quote(start.Environment[name], syntax.LangBash) // It fails only for a NUL, which no path holds.
			s.line("  export %s=%s", name, value)
		}
	}
	s.line(`Then, with the bot's credentials set, try "qtag doctor" and "qtag run".`)
}
