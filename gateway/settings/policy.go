package settings

import (
	"maps"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/governor"
)

// layers lists what applies to a chat, the strongest first.
func (c *Channel) layers(chat channelbase.Chat) []Room {
	if !chat.IsGroup() {
		return []Room{c.Room}
	}
	return []Room{c.Groups[chat.ID], c.Groups[channelbase.AnyGroup], c.Room}
}

// ApprovalIn returns the approval settings of a chat, each key from the nearest place that sets it.
func (c *Channel) ApprovalIn(chat channelbase.Chat) (approval governor.ApprovalSettings) {
	for _, room := range c.layers(chat) {
		approval = approval.Over(room.Approval)
	}
	return approval
}

// checkApprovals judges each room's settings as they will apply, and stops at
// the first layer with a problem, which those above it would only repeat.
func (c *Channel) checkApprovals(d *decoder, at Path) {
	valid := func(chat channelbase.Chat, room Path) bool {
		return d.lines[room.Key("approval")] == 0 || d.failEach(room.Key("approval"), c.ApprovalIn(chat).Validate())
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
			d.fail(at+"."+Path(field), "%s", message)
		} else {
			d.fail(at, "%s", strings.TrimSpace(line))
		}
	}
	return false
}
