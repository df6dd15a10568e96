package channelbase

import (
	"cmp"
	"context"
	"time"
)

// Policy says who is admitted, who is in charge, and how each room is set up.
// [Rules] is the one that a settings file describes; a host with its own
// directory can supply another.
type Policy interface {
	// Access judges a person in a chat. With no member, only Access.Room counts.
	Access(ctx context.Context, visit Visit) (Access, error)
	// Settings returns a chat's settings, or for the zero Chat the channel's own.
	// It is called several times a turn, also inside writes, so it must be quick.
	Settings(chat Chat) RoomSettings
}

// Visit is a person in a chat.
type Visit struct {
	Chat   Chat
	Member UserID
	// Standing looks up what the channel has on record.
	Standing Standing
}

// Standing is what a channel remembers of people and groups.
type Standing interface {
	// Paired reports whether an operator approved a pairing code of this user or group.
	Paired(ctx context.Context, kind PairingKind, id string) (bool, error)
	// Groups lists the admitted groups in which a user has spoken.
	Groups(ctx context.Context, user UserID) ([]ChatID, error)
}

// Access is a [Policy]'s judgement. [ReasonPairingRequired] gets the room or
// the member a pairing code; other refusals are recorded and not answered.
type Access struct {
	// Room and Member are why each is refused, or empty if it is admitted.
	Room, Member Reason
	Role         Role
}

// Refused returns the first reason for refusal, or nothing.
func (a Access) Refused() Reason { return cmp.Or(a.Room, a.Member) }

// Role is a member's rights in a room. Each includes those before it.
type Role int

const (
	// RoleMember may ask for work and cancel their own.
	RoleMember Role = iota
	// RoleOperator may also approve, clear, and cancel anyone's work.
	RoleOperator
	// RoleAdmin is an operator who is named as an admin.
	RoleAdmin
)

// RoomSettings are the settings that can differ between rooms.
type RoomSettings struct {
	// Instructions lead the first turn of each session, and the next after a change.
	Instructions string
	// Cwd is the agent's workspace, an absolute path in which "{room}" stands
	// for [Room.Slug]. Empty gives each room a folder of its own in the state.
	Cwd string
	// DispatchMode defaults to followup in a shared session, else to steer.
	DispatchMode DispatchMode
	// RequireMention defaults to true. It applies to groups only.
	RequireMention *bool
	// Admins are the operators. If there are none, AllowedUsers are; failing
	// that, every admitted member of a group, and in a direct chat a paired user.
	Admins []UserID
	// AllowedUsers are admitted under every sender policy, as are Admins.
	AllowedUsers []UserID
	// Progress defaults to the adapter's choice.
	Progress Progress
	// GroupHistoryLimit is how many of a group's recent messages that did not
	// mention the bot go to the agent as context, where the platform delivers
	// them. It defaults to none.
	GroupHistoryLimit *int
	// Timezone defaults to the host's.
	Timezone *time.Location
	// Language defaults to [LanguageAuto].
	Language Language
}

// Zone returns the room's time zone.
func (s RoomSettings) Zone() *time.Location { return cmp.Or(s.Timezone, time.Local) }

// over fills each setting that is unset from base. An empty list is set.
func (s RoomSettings) over(base RoomSettings) RoomSettings {
	s.Instructions = cmp.Or(s.Instructions, base.Instructions)
	s.Cwd = cmp.Or(s.Cwd, base.Cwd)
	s.DispatchMode = cmp.Or(s.DispatchMode, base.DispatchMode)
	s.RequireMention = cmp.Or(s.RequireMention, base.RequireMention)
	s.Progress = cmp.Or(s.Progress, base.Progress)
	s.GroupHistoryLimit = cmp.Or(s.GroupHistoryLimit, base.GroupHistoryLimit)
	s.Timezone = cmp.Or(s.Timezone, base.Timezone)
	s.Language = cmp.Or(s.Language, base.Language)
	if s.Admins == nil {
		s.Admins = base.Admins
	}
	if s.AllowedUsers == nil {
		s.AllowedUsers = base.AllowedUsers
	}
	return s
}

// DispatchMode says what a message does when its session is busy.
type DispatchMode string

const (
	// DispatchFollowup queues it.
	DispatchFollowup DispatchMode = "followup"
	// DispatchCollect merges all that are waiting into one turn.
	DispatchCollect DispatchMode = "collect"
	// DispatchSteer cancels its sender's own running turn, and otherwise queues.
	DispatchSteer DispatchMode = "steer"
)

// Progress is how a room is shown that work is under way.
type Progress string

// The ways to show progress.
const (
	ProgressOff      Progress = "off"
	ProgressReaction Progress = "reaction"
	// ProgressCard is live text, the current tool and a stop button.
	ProgressCard Progress = "card"
)
