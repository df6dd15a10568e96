package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/uuid"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/feishu"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/router"
	"qtag/store/postgres"
)

// Verdict is how a check went.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Check is one thing that [Diagnose] tried.
type Check struct {
	Verdict Verdict `json:"verdict"`
	Subject string  `json:"subject"`
	Detail  string  `json:"detail"`
	// Remedy says what to do about a failure or a warning.
	Remedy string `json:"remedy,omitempty"`
}

// DiagnoseOptions add the checks that cost something.
type DiagnoseOptions struct {
	// Prompt has each agent answer one short prompt, which tries its model's key.
	Prompt bool
	// SendTo, if it names a room, has a message posted there as a job's would be.
	SendTo admin.Place
	// Progress, if set, hears what is about to be tried.
	Progress func(subject string)
}

// Diagnose tries the settings, the state, each channel's credentials and each
// agent. It opens no socket to a platform and starts agents of its own, so it
// does not disturb a gateway that is running.
func Diagnose(ctx context.Context, config Config, options DiagnoseOptions) ([]Check, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "qtag-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	d := &doctor{Gateway: &Gateway{config: config}, options: options, stateDir: config.StateDir}
	d.config.StateDir = scratch // The running agents' files are not to be rewritten.
	cast := d.checkSettings()
	d.checkState(ctx)
	for _, name := range config.Settings.Channels.Names() {
		d.checkCredentials(ctx, name)
	}
	for _, a := range cast.agents {
		d.checkAgent(ctx, a)
	}
	if options.SendTo.Room != "" {
		d.checkColdSend(ctx, options.SendTo)
	}
	return d.checks, ctx.Err()
}

// SettingsChecks turns an error of [settings.Load] into a failed check for each problem.
func SettingsChecks(err error) (checks []Check) {
	for line := range strings.Lines(err.Error()) {
		checks = append(checks, Check{Failed, "settings", strings.TrimSpace(line), ""})
	}
	remedy := "Mend the file; docs/settings.md describes every key."
	if errors.Is(err, os.ErrNotExist) {
		remedy = `Write one with "qtag init", or name yours with --config.`
	}
	checks[len(checks)-1].Remedy = remedy
	return checks
}

type doctor struct {
	*Gateway
	options  DiagnoseOptions
	stateDir string
	rooms    []channelbase.RoomRecord
	checks   []Check
}

func (d *doctor) begin(subject string) string {
	if d.options.Progress != nil {
		d.options.Progress(subject)
	}
	return subject
}

func (d *doctor) note(verdict Verdict, subject, detail, remedy string) {
	d.checks = append(d.checks, Check{verdict, subject, d.config.masker.Mask(strings.ReplaceAll(detail, "\n", ": ")), remedy})
}

func (d *doctor) judge(subject string, err error, success, remedy string) {
	if err != nil {
		d.note(Failed, subject, err.Error(), remedy)
	} else {
		d.note(Passed, subject, success, "")
	}
}

func (d *doctor) checkSettings() *lineup {
	file := d.config.Settings
	cast, err := d.castAgents(file)
	if cast = cmp.Or(cast, &lineup{}); cast.file != nil {
		d.config.masker.Add(cast.secrets...)
		err = checkWorkspaces(file, d.stateDir, cast.private)
	}
	if err != nil {
		d.checks = append(d.checks, SettingsChecks(err)...)
	} else {
		d.note(Passed, "settings", "channels: "+strings.Join(file.Channels.Names(), ", "), "")
	}
	for _, warning := range file.Warnings() {
		d.note(Warning, "settings", fmt.Sprintf("line %d: %s: %s", warning.Line, warning.Field, warning.Message), "")
	}
	for _, name := range file.Channels.Names() {
		if rules(file, file.Channels[name]).AdmitsNobody() {
			d.note(Warning, "settings", "the channel "+name+" admits nobody", `List a group's id under "groups", or set groupPolicy and senderPolicy; "qtag rooms" shows the ids of refused groups.`)
		}
	}
	return cast
}

func (d *doctor) checkState(ctx context.Context) {
	subject := d.begin("state")
	if err := errors.Join(checkStateDir(d.stateDir, d.config.Settings.Getenv), checkWritable(d.stateDir)); err != nil {
		d.note(Failed, subject, err.Error(), "Give --state a folder that this user can write to, on a disk with room.")
		return
	}
	if info, err := os.Stat(d.stateDir); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		d.note(Warning, subject, "other users can look into "+d.stateDir, "Run chmod 700 on it.")
	}
	var status admin.Status
	connection, err := Connect(ctx, d.stateDir)
	if errors.Is(err, ErrNoState) {
		d.judge(subject, d.tryDatabase(ctx), `there is none in `+d.stateDir+` yet; "qtag run" will make it`, `Check "store.url", and that the database is up.`)
		return
	}
	if err == nil {
		defer connection.Close()
		status, err = admin.GetStatus.Call(ctx, connection.Client, admin.None{})
	}
	if err == nil {
		d.rooms, err = admin.ListRooms.Call(ctx, connection.Client, admin.RoomQuery{})
	}
	running := map[bool]string{true: "the gateway is running", false: "no gateway is running"}[status.Running]
	d.judge(subject, err, fmt.Sprintf("%s has %d rooms, and %s", d.stateDir, len(d.rooms), running), "See Backup and restore in docs/operations.md.")
	d.checkStatus(status)
}

// tryDatabase opens the PostgreSQL that a first start would, if there is one.
func (d *doctor) tryDatabase(ctx context.Context) error {
	if d.config.Settings.Store.URL == "" {
		return nil
	}
	return postgres.Ping(ctx, d.config.Settings.Store.URL)
}

// checkWritable writes a file in a folder or, if it is yet to be made, in the nearest above it.
func checkWritable(dir string) error {
	for !exists(dir, "") && filepath.Dir(dir) != dir {
		dir = filepath.Dir(dir)
	}
	file, err := os.CreateTemp(dir, ".qtag-doctor-")
	if err != nil {
		return err
	}
	_, err = file.WriteString("qtag")
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

// checkStatus finds what keeps a sound gateway from answering.
func (d *doctor) checkStatus(status admin.Status) {
	for _, c := range status.Channels {
		if _, set := d.config.Settings.Channels[c.Channel]; set && status.Running && c.Link != channelbase.LinkUp {
			d.note(Failed, "link "+c.Channel, "the running gateway's link is "+string(c.Link)+" "+c.Problem,
				`If the credentials pass here, run "qtag reload", and see that the app is published and receives events by Stream or long connection.`)
		}
		if c.Undelivered > 0 {
			d.note(Warning, "outbox "+c.Channel, fmt.Sprintf("%d messages were not delivered", c.Undelivered), `"qtag undelivered" says why, and "qtag resend" tries again.`)
		}
		if c.CallQuota > 0 && c.Calls >= c.CallQuota {
			d.note(Warning, "quota "+c.Channel, fmt.Sprintf("%d of this month's %d platform calls are used", c.Calls, c.CallQuota), "Raise the app's plan, and then monthlyCallQuota.")
		}
	}
	for _, a := range status.Agents {
		if a.InTrouble() {
			d.note(Failed, "running agent", a.LastError, "If the agent passes here, the gateway's environment differs from this one: compare PATH, HOME and the model's key.")
		}
	}
	for _, b := range status.Budgets {
		if b.Exhausted() {
			d.note(Warning, "budget", strings.TrimSpace(fmt.Sprintf("the budget of the %s %s", b.Scope, b.Channel))+" is spent", `Raise it, or use "qtag budget top-up".`)
		}
	}
	for _, p := range status.Pauses {
		d.note(Warning, "pause", strings.TrimSpace(cmp.Or(p.Channel, "everything")+" "+string(p.Chat))+" is paused", `"qtag resume" lifts it.`)
	}
}

func (d *doctor) checkCredentials(ctx context.Context, name string) {
	subject, remedy := d.begin("credentials "+name), "See that this machine reaches the platform, and check apiHost and proxy."
	adapter, err := d.newAdapter(d.config.Settings, name)
	if err == nil {
		err = d.tryCredentials(ctx, adapter)
	}
	if errors.Is(err, dingtalk.ErrCredentials) || errors.Is(err, feishu.ErrCredentials) {
		remedy = fmt.Sprintf("Set clientId and clientSecret under %s, or the variables that they name.", channelPath(name))
	}
	d.judge(subject, err, "the platform gave an access token", remedy)
}

func (d *doctor) checkAgent(ctx context.Context, a *agent) {
	subject, success := d.begin("agent "+strings.Join(a.channels, ",")), " opened a session"
	defer startTask(ctx, a.bridge.Run).stop()
	var use func(context.Context, router.SessionID) error
	if d.options.Prompt {
		success += " and answered a prompt"
		use = func(ctx context.Context, id router.SessionID) error {
			var heard listener
			_, err := a.bridge.Prompt(ctx, id, channelbase.Prompt{Text: "This is a health check. Use no tool, and answer OK."}, &heard)
			if err == nil && heard.said == 0 {
				err = cmp.Or(context.Cause(ctx), errors.New("the agent answered nothing"))
			}
			return err
		}
	}
	err := d.tryAgent(ctx, a.bridge, use)
	remedy := `Check "agent" in the settings, and try the agent by hand as this user. Qwen Code is installed with "npm install -g @qwen-code/qwen-code", and needs a login or a model's key.`
	if a.tools != nil {
		remedy = `"qtag init --daemon" writes the daemon's settings, and prints the variables to start "qwen serve" with. See docs/daemon.md.`
	}
	d.judge(subject, err, cmp.Or(a.bridge.Status().Agent, "it")+success, remedy)
}

// listener counts what an agent says, and allows it nothing.
type listener struct{ said int }

func (l *listener) Text(chunk string)       { l.said += len(chunk) }
func (l *listener) Retract(n int)           { l.said -= n }
func (*listener) Tool(channelbase.ToolCall) {}
func (*listener) Usage(channelbase.Usage)   {}
func (*listener) Permit(context.Context, channelbase.PermissionRequest) channelbase.Decision {
	return channelbase.Decision{Verdict: channelbase.Deny}
}

func (d *doctor) checkColdSend(ctx context.Context, place admin.Place) {
	subject := d.begin("send")
	room, err := d.findRoom(place)
	if err != nil {
		d.note(Failed, subject, err.Error(), `Give --channel and a chat id; "qtag rooms" lists them.`)
		return
	}
	adapter, err := d.newAdapter(d.config.Settings, room.Channel)
	if err == nil {
		_, err = adapter.Send(ctx, channelbase.Outgoing{Key: uuid.NewString(), Chat: room.Chat, Text: "qtag can post here. / qtag 可以在这里发消息。"})
	}
	permission := "the permission for a robot to send messages (企业内机器人发送消息权限)"
	if d.config.Settings.Channels[room.Channel].Type == settings.Feishu {
		permission = "the permission im:message:send_as_bot"
	}
	d.judge(subject, err, fmt.Sprintf("posted to %s/%s", room.Channel, room.ID), "See that the bot is in that chat, and that the app is published with "+permission+".")
}

// findRoom takes a name that no room has for the id of a group that has yet to speak.
func (d *doctor) findRoom(place admin.Place) (channelbase.Room, error) {
	found := slices.DeleteFunc(slices.Clone(d.rooms), func(r channelbase.RoomRecord) bool {
		return cmp.Or(place.Channel, r.Channel) != r.Channel || string(r.ID) != place.Room && r.Title != place.Room
	})
	room := channelbase.Room{Channel: place.Channel, Chat: channelbase.Chat{ID: channelbase.ChatID(place.Room), Kind: channelbase.ChatGroup}}
	switch names := d.config.Settings.Channels.Names(); {
	case len(found) > 1:
		return room, fmt.Errorf("%d rooms are known as %q", len(found), place.Room)
	case len(found) == 1:
		room = found[0].Room
	case len(names) == 1:
		room.Channel = cmp.Or(place.Channel, names[0])
	}
	if _, set := d.config.Settings.Channels[room.Channel]; !set {
		return room, fmt.Errorf("no channel of these settings is known to have the room %q", place.Room)
	}
	return room, nil
}
