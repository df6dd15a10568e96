package settings

import (
	"encoding/json"

	"qtag/channelbase"
)

// Outline returns the part of the settings that an operator's commands need
// while no gateway runs: the channels and groups, with their budgets, zones and
// calendars. It holds no credential.
func (f *File) Outline() ([]byte, error) {
	brief := func(r Room) Room { return Room{Timezone: r.Timezone, Budget: r.Budget} }
	outline := File{Channels: Channels{}, Timezone: f.Timezone, Budget: f.Budget, Prices: f.Prices, Calendar: f.Calendar}
	for name, c := range f.Channels {
		groups := map[channelbase.ChatID]Room{}
		for id, group := range c.Groups {
			groups[id] = brief(group)
		}
		outline.Channels[name] = Channel{
			Type: c.Type, SessionScope: c.SessionScope, Room: brief(c.Room), Groups: groups,
			MemberBudget: c.MemberBudget, JobBudget: c.JobBudget, Calendar: c.Calendar,
		}
	}
	return json.Marshal(outline)
}

// ParseOutline reverses [File.Outline]. No data gives a file with no channels.
func ParseOutline(data []byte) (*File, error) {
	f := &File{origin: newOrigin("")}
	if len(data) > 0 {
		if err := json.Unmarshal(data, f); err != nil {
			return nil, err
		}
	}
	// A calendar that has gone must stop only what needs it, which then says so.
	_ = f.origin.loadCalendar(f.Calendar)
	for _, c := range f.Channels {
		_ = f.origin.loadCalendar(c.Calendar)
	}
	return f, nil
}
