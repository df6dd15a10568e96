package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/internal/atomicfile"
	"qtag/internal/typed"
)

//go:embed init.jsonc
var settingsTemplate string

// starter is what the first settings differ in.
type starter struct{ Name, Type, Prefix, Daemon string }

func initCommand() *cobra.Command {
	cmd := withSettings(command("init", "Write a first settings file, for a bot that groups share"))
	kind := cmd.Flags().String("type", settings.DingTalk, "the `platform`: dingtalk or feishu")
	name := cmd.Flags().String("name", "team", "the channel's `name`")
	cmd.Flags().Bool("daemon", false, `use "qwen serve", and write the settings that it needs; qtag's own may exist already`)
	daemonURL := cmd.Flags().String("daemon-url", "http://127.0.0.1:4170", "the daemon's `address`, for a first settings file")
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions([]string{settings.DingTalk, settings.Feishu}, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		first, err := newStarter(*name, typed.Fold(*kind))
		if err != nil {
			return err
		}
		state, err := stateDir(cmd)
		if err != nil {
			return err
		}
		path, err := settingsPath(cmd, state)
		if err != nil {
			return err
		}
		if isSet(cmd, "daemon") || cmd.Flag("daemon-url").Changed {
			quoted, _ := json.Marshal(*daemonURL) // A string always encodes.
			first.Daemon = string(quoted)
			return initDaemons(cmd, first, path, state)
		}
		written, err := first.write(path)
		if err != nil {
			return err
		}
		return present(cmd, written, func(s *screen, paths []string) {
			showWritten(s, paths)
			s.line(`Set %[1]s_CLIENT_ID and %[1]s_CLIENT_SECRET, then try "qtag doctor" and "qtag run".`, first.Prefix)
		})
	}
	return cmd
}

func newStarter(name, kind string) (starter, error) {
	if kind != settings.DingTalk && kind != settings.Feishu {
		return starter{}, fmt.Errorf("--type is dingtalk or feishu, not %q", kind)
	}
	quoted, err := json.Marshal(name)
	return starter{Name: string(quoted), Type: kind, Prefix: strings.ToUpper(kind)}, errors.Join(err, channelbase.CheckName(name))
}

// text does without text/template, whose reflection keeps the linker from dropping
// unused methods, and so adds a quarter to the binary.
func (s starter) text() []byte {
	agent := `// The coding agent, logged in as the user that runs qtag.
  "agent": { "command": ["qwen", "--acp"] },`
	if s.Daemon != "" {
		agent = `// A running "qwen serve". After a change here, run "qtag init --daemon" and restart both.
  "agent": { "daemon": { "url": ` + s.Daemon + `, "token": "$QWEN_SERVER_TOKEN" } },`
	}
	return []byte(strings.NewReplacer("{{agent}}", agent, "{{name}}", s.Name, "{{type}}", s.Type, "{{prefix}}", s.Prefix).Replace(settingsTemplate))
}

// write makes the settings, and the schema beside them if that is missing.
func (s starter) write(path string) (written []string, err error) {
	if err := createFile(path, s.text()); err != nil {
		return nil, err
	}
	schema := filepath.Join(filepath.Dir(path), "settings.schema.json")
	if refuseExisting(schema) != nil {
		return []string{path}, nil
	}
	return []string{path, schema}, createFile(schema, settings.Schema())
}

// createFile never replaces one.
func createFile(path string, data []byte) error {
	if err := errors.Join(refuseExisting(path), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func schemaCommand() *cobra.Command {
	cmd := command("schema", "Print the JSON Schema of the settings")
	cmd.Flags().Bool("json", true, "the schema is JSON in any case")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := cmd.OutOrStdout().Write(settings.Schema())
		return err
	}
	return cmd
}
