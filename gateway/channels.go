package gateway

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"qtag/channelbase"
	"qtag/gateway/settings"
)

// channelConfig is a channel's config, but for what comes from the agents.
func (g *Gateway) channelConfig(file *settings.File, name string, adapter platform) channelbase.Config {
	c := file.Channels[name]
	return channelbase.Config{
		Name: name, Adapter: adapter, Store: g.db, StateDir: g.config.StateDir,
		Policy: rules(file, c), Scope: c.SessionScope,
		ApprovalMode: c.ApprovalMode, MCPServers: mcpServers(c.MCPServers), AgentCommands: c.AgentCommands,
		CommandPrefix: c.CommandPrefix, DisabledCommands: c.DisabledCommands,
		MaxConcurrentTurns: c.MaxConcurrentTurns, TurnTimeout: time.Duration(c.TurnTimeout),
		SendRate: sendRate(c.SendRate, adapter), MonthlyCallQuota: c.MonthlyCallQuota,
		Logger: g.config.Logger, Clock: g.config.Clock,
	}
}

func rules(file *settings.File, c settings.Channel) channelbase.Rules {
	r := channelbase.Rules{
		GroupPolicy: c.GroupPolicy, SenderPolicy: c.SenderPolicy, DMPolicy: c.DMPolicy,
		Defaults: roomSettings(c.Room), Groups: map[channelbase.ChatID]channelbase.RoomSettings{},
	}
	r.Defaults.Timezone = cmp.Or(r.Defaults.Timezone, file.Timezone.Location)
	if c.InteractiveCards.On() {
		r.Defaults.Progress = cmp.Or(c.Progress, channelbase.ProgressCard)
	}
	for id, group := range c.Groups {
		r.Groups[id] = roomSettings(group)
	}
	return r
}

func roomSettings(room settings.Room) channelbase.RoomSettings {
	return channelbase.RoomSettings{
		Instructions: room.Instructions, Cwd: room.Cwd, DispatchMode: room.DispatchMode, RequireMention: room.RequireMention,
		Admins: room.Admins, AllowedUsers: room.AllowedUsers, Progress: room.Progress,
		GroupHistoryLimit: room.GroupHistoryLimit, Timezone: room.Timezone.Location, Language: room.Language,
	}
}

func sendRate(given *settings.SendRate, adapter channelbase.Adapter) *channelbase.SendRate {
	if given == nil {
		return nil
	}
	usual := adapter.Capabilities().SendRate
	return &channelbase.SendRate{
		PerSecond:        *cmp.Or(given.PerSecond, &usual.PerSecond),
		PerChatPerMinute: *cmp.Or(given.PerChatPerMinute, &usual.PerChatPerMinute),
	}
}

func mcpServers(given map[string]settings.MCPServer) (servers []channelbase.MCPServer) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		s := given[name]
		server := channelbase.MCPServer{
			Name: name, URL: cmp.Or(s.HTTPURL, s.URL), SSE: s.URL != "" && s.Type != "http", Headers: s.Headers, Env: s.Env,
		}
		if s.Command != "" {
			server.Command = append([]string{s.Command}, s.Args...)
		}
		servers = append(servers, server)
	}
	return servers
}
