package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/memory"
	"qtag/scheduler"
	"qtag/scheduler/workdays"
)

// layers lists what applies to a chat, the strongest first.
func (c *Channel) layers(chat channelbase.Chat) []Room {
	if !chat.IsGroup() {
		return []Room{c.Room}
	}
	return []Room{c.Groups[chat.ID], c.Groups[channelbase.AnyGroup], c.Room}
}

// ApprovalIn returns a room's approval settings, each key from the nearest place that sets it.
func (f *File) ApprovalIn(room channelbase.Room) governor.ApprovalSettings {
	c := f.Channels[room.Channel]
	return c.approvalIn(room.Chat)
}

func (c *Channel) approvalIn(chat channelbase.Chat) (approval governor.ApprovalSettings) {
	for _, room := range c.layers(chat) {
		approval = approval.Over(room.Approval)
	}
	return approval
}

// checkApprovals judges each room's settings as they will apply, and stops at
// the first layer with a problem, which those above it would only repeat.
func (c *Channel) checkApprovals(d *decoder, at Path) {
	valid := func(chat channelbase.Chat, room Path) bool {
		return d.lines[room.Key("approval")] == 0 || d.failEach(room.Key("approval"), c.approvalIn(chat).Validate())
	}
	group := func(id channelbase.ChatID) bool {
		return valid(channelbase.Chat{ID: id, Kind: channelbase.ChatGroup}, at.Key("groups", string(id)))
	}
	if valid(channelbase.Chat{}, at) && group(channelbase.AnyGroup) {
		for _, id := range slices.Sorted(maps.Keys(c.Groups)) {
			group(id)
		}
	}
}

// failEach reports the lines of a feature's own verdict, each of which starts
// with the name of a field under at. It returns whether there were none.
func (d *decoder) failEach(at Path, err error) bool {
	if err == nil {
		return true
	}
	for line := range strings.Lines(err.Error()) {
		if field, message, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && !strings.Contains(field, " ") {
			d.fail(Path(strings.TrimPrefix(string(at)+"."+field, ".")), "%s", message)
		} else {
			d.fail(at, "%s", strings.TrimSpace(line))
		}
	}
	return false
}

// ZoneIn returns the time zone of a room or, for one with no chat, of its channel.
func (f *File) ZoneIn(room channelbase.Room) *time.Location {
	c := f.Channels[room.Channel]
	var zone *time.Location
	for _, layer := range c.layers(room.Chat) {
		zone = cmp.Or(zone, layer.Timezone.Location)
	}
	return cmp.Or(zone, f.Timezone.Location, time.Local)
}

// BudgetsIn returns the budgets that apply in a room, beside the file's own. A
// channel's budget is shared by its rooms, so it is no group's default.
func (f *File) BudgetsIn(room channelbase.Room) governor.BudgetPlan {
	c := f.Channels[room.Channel]
	plan := governor.BudgetPlan{
		Channel: c.Budget, Member: c.MemberBudget, Job: c.JobBudget,
		ChannelZone: f.ZoneIn(channelbase.Room{Channel: room.Channel}), RoomZone: f.ZoneIn(room),
	}
	if room.IsGroup() {
		plan.Room = cmp.Or(c.Groups[room.ID].Budget, c.Groups[channelbase.AnyGroup].Budget)
	}
	return plan
}

// SchedulingIn returns when and where jobs and webhooks may act in a room.
func (f *File) SchedulingIn(room channelbase.Room) scheduler.Settings {
	c := f.Channels[room.Channel]
	var quiet *scheduler.QuietHours
	for _, layer := range c.layers(room.Chat) {
		quiet = cmp.Or(quiet, layer.QuietHours)
	}
	return scheduler.Settings{
		QuietHours: *cmp.Or(quiet, &scheduler.QuietHours{}), Proactive: c.Proactive, Webhooks: c.Webhooks,
		Calendar: f.origin.calendars[cmp.Or(c.Calendar, f.Calendar)],
	}
}

// DistillEveryIn returns after how many turns a room's session is asked what to remember.
func (f *File) DistillEveryIn(room channelbase.Room) int {
	return *cmp.Or(f.Channels[room.Channel].Memory.DistillEvery, f.Memory.DistillEvery, new(memory.DefaultDistillEvery))
}

func (r *Room) check(d *decoder, at Path) {
	d.failEach(at.Key("budget"), r.Budget.Validate())
	if r.QuietHours != nil && !d.faulty[at.Key("quietHours")] {
		d.failEach(at, r.QuietHours.Validate())
	}
}

// checkWebhooks also looks up each secretEnv, which the file's "env" may supply.
func (c *Channel) checkWebhooks(d *decoder, at Path) {
	for name, source := range c.Webhooks.Sources {
		if source.Secret == "" && source.SecretEnv != "" {
			variable := trim(source.SecretEnv)
			source.Secret, source.SecretEnv = trim(d.variables[variable]), ""
			if source.Secret == "" {
				d.fail(at.Key("webhooks", "sources", name, "secretEnv"), "names a variable that is not set, or is empty")
			}
			d.keepSecret(source.Secret, d.declared[variable])
			c.Webhooks.Sources[name] = source
		}
	}
	if !d.faultyUnder(at.Key("webhooks")) {
		d.failEach(at, c.Webhooks.Validate())
	}
}

func (d *decoder) faultyUnder(at Path) bool {
	return slices.ContainsFunc(d.problems, func(p Problem) bool { return strings.HasPrefix(string(p.Field), string(at)) })
}

// loadCalendar reads each file once.
func (o *origin) loadCalendar(path string) (err error) {
	if path != "" && o.calendars[path] == nil {
		o.calendars[path], err = workdays.Load(path)
	}
	return err
}

func (d *decoder) checkCalendar(path string, at Path) {
	if err := d.loadCalendar(path); err != nil {
		d.fail(at.Key("calendar"), "%v", err)
	}
}
