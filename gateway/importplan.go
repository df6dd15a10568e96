package gateway

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/internal/qwenstate"
	"qtag/internal/paths"
	"qtag/router"
	"qtag/scheduler"
)

// importPlan decides what of Qwen Code's state means the same under qtag's settings.
type importPlan struct {
	Config
	options ImportOptions
	state   *qwenstate.State
	report  *ImportReport

	steps []importStep
	// rooms and memories are by channel and chat, and by memory folder.
	rooms       map[[2]string]channelbase.Room
	memories    map[string][2]string
	transcripts map[string]map[string]bool
}

type importStep struct {
	what, caution string
	item          admin.Item
	tally         *Tally
}

func (p *importPlan) skip(what, why string, args ...any) {
	p.report.Skipped = append(p.report.Skipped, Skipped{what, fmt.Sprintf(why, args...)})
}

func (p *importPlan) draw(known []channelbase.RoomRecord) {
	p.rooms, p.memories, p.transcripts = map[[2]string]channelbase.Room{}, map[string][2]string{}, map[string]map[string]bool{}
	for _, record := range known {
		p.see(record.Room, "")
	}
	for name, c := range p.Settings.Channels {
		for id := range c.Groups {
			p.see(channelbase.Room{Channel: name, Chat: channelbase.Chat{ID: id, Kind: channelbase.ChatGroup}}, "")
		}
	}
	for _, target := range p.state.Sightings() {
		p.see(roomOf(target), target.Thread)
	}
	for _, file := range p.state.Pairings() {
		p.planPairings(file)
	}
	for _, job := range p.state.Jobs {
		p.planJob(job)
	}
	for _, route := range p.state.Routes {
		p.planSession(route)
	}
	for _, folder := range p.state.MemoryFolders() {
		p.planMemory(folder)
	}
	for _, fault := range p.state.Faults {
		p.skip(fault.Path, "it cannot be read: %v", fault.Err)
	}
}

func roomOf(target qwenstate.Target) channelbase.Room {
	room := channelbase.Room{Channel: target.Channel, Chat: channelbase.Chat{ID: target.Chat}}
	switch {
	case target.IsGroup != nil && !*target.IsGroup:
		room.Kind, room.Peer = channelbase.ChatDirect, target.Sender
	case target.IsGroup != nil || target.Sender == qwenstate.NoSender:
		room.Kind = channelbase.ChatGroup
	}
	return room
}

// see keeps the first account of a room that tells its kind.
func (p *importPlan) see(room channelbase.Room, thread channelbase.ThreadID) {
	key := [2]string{room.Channel, string(room.ID)}
	if p.rooms[key].Kind == "" {
		p.rooms[key] = room
	}
	p.memories[qwenstate.MemoryFolder(room.Channel, room.ID, "")] = key
	p.memories[qwenstate.MemoryFolder(room.Channel, room.ID, thread)] = key
}

// served skips what belongs to a channel that the settings lack.
func (p *importPlan) served(what, channel string) bool {
	_, set := p.Settings.Channels[channel]
	if !set {
		p.skip(what, "the settings have no DingTalk or Feishu channel called %q", channel)
	}
	return set
}

// place returns a target's room, and its workspace if that is the same as cwd.
func (p *importPlan) place(what string, target qwenstate.Target, cwd string) (room channelbase.Room, sameWorkspace string, ok bool) {
	room = p.rooms[[2]string{target.Channel, string(target.Chat)}]
	if !p.served(what, target.Channel) {
		return room, "", false
	}
	if room.Kind == "" {
		p.skip(what, "nothing says whether its chat is a group; import again once the chat has spoken to qtag")
		return room, "", false
	}
	c, home := p.Settings.Channels[room.Channel], room
	if c.SessionScope == router.ScopeSingle {
		home.Chat = channelbase.Chat{}
	}
	workspace := channelbase.WorkspaceOf(home, rules(p.Settings, c).Settings(home.Chat).Cwd, p.StateDir)
	if cwd == "" || paths.Resolve(workspace) != paths.Resolve(cwd) {
		workspace = ""
	}
	return room, workspace, true
}

func (p *importPlan) planPairings(file qwenstate.Pairings) {
	if len(file.IDs)+file.Waiting == 0 || !p.served(file.Path, file.Channel) {
		return
	}
	workspace := p.Settings.Channels[file.Channel].Cwd
	if workspace == "" || strings.Contains(workspace, "{room}") {
		workspace = p.options.Workspace
	}
	switch {
	case file.Waiting > 0:
		p.skip(file.Path, "nobody had approved its %d codes; each gets a new one at their next message", file.Waiting)
		return
	case !p.state.InForce(file, workspace):
		p.skip(file.Path, "Qwen Code does not admit these in the workspace %s; set the channel's cwd or, if it has none, name the folder that Qwen Code ran in", workspace)
		return
	}
	for _, id := range slices.DeleteFunc(file.IDs, func(id string) bool { return id == "" }) {
		if file.Kind == channelbase.PairGroup {
			p.see(channelbase.Room{Channel: file.Channel, Chat: channelbase.Chat{ID: channelbase.ChatID(id), Kind: channelbase.ChatGroup}}, "")
		}
		p.steps = append(p.steps, importStep{
			what: fmt.Sprintf("the pairing of %s on %s", id, file.Channel), tally: &p.report.Pairings,
			item: admin.Item{Room: channelbase.Room{Channel: file.Channel}, Pairing: &channelbase.Pairing{Kind: file.Kind, ID: id}},
		})
	}
}

func (p *importPlan) planJob(job qwenstate.Job) {
	what := fmt.Sprintf("the job %s (%.40s)", job.ID, cmp.Or(job.Label, job.Prompt))
	room, workspace, ok := p.place(what, job.Target, job.Cwd)
	if !ok {
		return
	}
	if !job.Recurring && !job.Enabled && job.Runs > 0 {
		p.skip(what, "it was to run once, and has")
		return
	}
	spec := &scheduler.Spec{
		Key: "qwen:" + job.ID, Thread: job.Target.Thread, When: job.Cron, Once: !job.Recurring, Prompt: job.Prompt, Label: job.Label,
		Zone: cmp.Or(job.Zone, "Local"), Workdays: job.Workdays, // Qwen Code goes by the host's clock.
	}
	if job.Target.Sender != qwenstate.NoSender {
		spec.Creator = channelbase.Member{ID: job.Target.Sender, Name: job.CreatedBy}
	}
	var caution string
	switch {
	case !job.Enabled:
		caution = "it was cancelled or disabled in Qwen Code"
	case workspace == "":
		caution = "it ran in " + job.Cwd + ", which is not its room's workspace here"
	}
	p.steps = append(p.steps, importStep{what, caution, admin.Item{Room: room, Job: spec, Confirmed: p.options.EnableJobs && caution == ""}, &p.report.Jobs})
}

func (p *importPlan) planSession(route qwenstate.Route) {
	what, target := "the session "+route.Key, route.Target
	room, workspace, ok := p.place(what, target, route.Cwd)
	if !ok {
		return
	}
	c := p.Settings.Channels[room.Channel]
	scope := cmp.Or(c.SessionScope, router.ScopeUser)
	key := scope.Route(router.Address{Channel: room.Channel, Chat: string(room.ID), Thread: string(target.Thread), Sender: string(target.Sender)})
	// Qwen Code's keys are these without the escapes. Any other would hand one member's conversation to others.
	if strings.Join(key.Parts(), ":") != route.Key {
		p.skip(what, "it was not kept under sessionScope %q, so other people would share it", scope)
		return
	}
	if workspace == "" {
		p.skip(what, "an agent resumes it only in %s, which is not its room's workspace here; set cwd to that", route.Cwd)
		return
	}
	switch found, err := p.bringTranscript(c, route.Session); {
	case err != nil:
		p.skip(what, "its transcript cannot be copied: %v", err)
	case !found:
		p.skip(what, "its transcript is not under %s", filepath.Join(p.options.From, "projects"))
	default:
		session := &admin.RouteSession{Route: key, ID: router.SessionID(route.Session), Cwd: workspace}
		p.steps = append(p.steps, importStep{what: what, item: admin.Item{Room: room, Session: session}, tally: &p.report.Sessions})
	}
}

func (p *importPlan) planMemory(folder string) {
	entries := p.state.Memory(folder)
	if len(entries) == 0 {
		return
	}
	key, known := p.memories[folder]
	if !known {
		p.skip(filepath.Join(p.options.From, "channels", folder),
			"its name is a hash, of no chat that is known; import again once its chat has spoken to qtag, or is listed under groups")
		return
	}
	room := p.rooms[key]
	what := fmt.Sprintf("the memory of %s/%s", room.Channel, room.ID)
	switch {
	case !p.served(what, room.Channel):
	case p.Settings.Channels[room.Channel].SessionScope == router.ScopeSingle:
		p.skip(what, `rooms have no memory under sessionScope "single"`)
	default:
		p.steps = append(p.steps, importStep{what: what, item: admin.Item{Room: room, Facts: entries}, tally: &p.report.Memory})
	}
}
