package channelbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
)

// Admission says who gets through a gate.
type Admission string

// The admission policies.
const (
	AdmitNobody    Admission = "disabled"
	AdmitAllowlist Admission = "allowlist"
	// AdmitPairing is the allow-list, plus those whose code an operator approves.
	AdmitPairing Admission = "pairing"
	AdmitOpen    Admission = "open"
)

// AnyGroup is the key of [Rules.Groups] that gives defaults. It admits no group.
const AnyGroup ChatID = "*"

// Rules is the built-in [Policy]. Its zero value admits nobody.
type Rules struct {
	// GroupPolicy defaults to [AdmitNobody]. The allow-list is the keys of Groups.
	GroupPolicy Admission
	// SenderPolicy defaults to [AdmitAllowlist]. So that a direct chat is no way
	// round GroupPolicy, [AdmitOpen] admits one only from a listed or paired
	// user, or from someone who has spoken in a group that is still admitted.
	SenderPolicy Admission
	// DMPolicy is [AdmitOpen], the default, or [AdmitNobody].
	DMPolicy Admission
	// Defaults are the channel's settings, and all that applies to direct chats.
	Defaults RoomSettings
	// Groups fall back key by key: to [AnyGroup], then to Defaults.
	Groups map[ChatID]RoomSettings
}

// Settings implements [Policy].
func (r Rules) Settings(chat Chat) RoomSettings {
	if !chat.IsGroup() {
		return r.Defaults
	}
	return r.Groups[chat.ID].over(r.Groups[AnyGroup]).over(r.Defaults)
}

// Access implements [Policy].
func (r Rules) Access(ctx context.Context, visit Visit) (access Access, err error) {
	switch {
	case visit.Chat.IsGroup():
		access.Room, err = r.admitGroup(ctx, visit.Chat.ID, visit.Standing)
	case r.DMPolicy == AdmitNobody:
		access.Room = ReasonDMDisabled
	}
	if access.Room != "" || err != nil {
		return access, err
	}
	settings := r.Settings(visit.Chat)
	switch {
	case listed(settings.Admins, visit.Member):
		return Access{Role: RoleAdmin}, nil
	case !listed(settings.AllowedUsers, visit.Member):
		return r.admitUnlisted(ctx, visit, len(settings.Admins)+len(settings.AllowedUsers) == 0)
	case len(settings.Admins) == 0:
		return Access{Role: RoleOperator}, nil
	}
	return Access{}, nil
}

func listed(users []UserID, user UserID) bool { return user != "" && slices.Contains(users, user) }

func (r Rules) admitGroup(ctx context.Context, group ChatID, standing Standing) (Reason, error) {
	_, known := r.Groups[group]
	switch policy := cmp.Or(r.GroupPolicy, AdmitNobody); {
	case policy == AdmitNobody:
		return ReasonGroupsDisabled, nil
	case policy == AdmitOpen, known && group != AnyGroup:
		return "", nil
	case policy != AdmitPairing:
		return ReasonNotAllowlisted, nil
	}
	if paired, err := standing.Paired(ctx, PairGroup, string(group)); !paired {
		return ReasonPairingRequired, err
	}
	return "", nil
}

func (r Rules) admitUnlisted(ctx context.Context, visit Visit, nobodyInCharge bool) (Access, error) {
	admitted, open := Access{}, r.SenderPolicy == AdmitOpen
	if nobodyInCharge && visit.Member != "" {
		admitted.Role = RoleOperator
	}
	if open && visit.Chat.IsGroup() {
		return admitted, nil
	}
	if visit.Member == "" || !open && r.SenderPolicy != AdmitPairing {
		return Access{Member: ReasonSenderNotAllowed}, nil
	}
	switch paired, err := visit.Standing.Paired(ctx, PairUser, string(visit.Member)); {
	case paired:
		return admitted, nil
	case err != nil || !open:
		return Access{Member: ReasonPairingRequired}, err
	}
	groups, err := visit.Standing.Groups(ctx, visit.Member)
	for _, group := range groups {
		if refused, err := r.admitGroup(ctx, group, visit.Standing); refused == "" || err != nil {
			return Access{Member: refused}, err
		}
	}
	return Access{Member: ReasonStranger}, err
}

// review checks the rules when a channel is given them, and logs what would surprise
// its operator. A policy that embeds Rules inherits it.
func (r Rules) review(f folders, log *slog.Logger) error {
	problems := []error{
		oneOf("GroupPolicy", r.GroupPolicy, AdmitNobody, AdmitAllowlist, AdmitPairing, AdmitOpen),
		oneOf("SenderPolicy", r.SenderPolicy, AdmitAllowlist, AdmitPairing, AdmitOpen),
		oneOf("DMPolicy", r.DMPolicy, AdmitNobody, AdmitOpen),
		r.Defaults.check("Defaults", f),
	}
	for _, id := range slices.Sorted(maps.Keys(r.Groups)) {
		problems = append(problems, r.Groups[id].check(fmt.Sprintf("Groups[%q]", id), f))
	}
	if r.AdmitsNobody() {
		log.Warn("these settings admit nobody: set groupPolicy and senderPolicy, or list allowedUsers")
	}
	for _, cwd := range r.sharedWorkspaces() {
		log.Warn("rooms share one workspace and can read each other's files there; put {room} in cwd to part them", "cwd", cwd)
	}
	return errors.Join(problems...)
}

// AdmitsNobody reports whether every message would be refused.
func (r Rules) AdmitsNobody() bool {
	hasUsers := func(chat Chat) bool {
		settings := r.Settings(chat)
		return len(settings.Admins)+len(settings.AllowedUsers) > 0 || r.SenderPolicy == AdmitPairing ||
			r.SenderPolicy == AdmitOpen && chat.IsGroup()
	}
	return !slices.ContainsFunc(r.possibleChats(), hasUsers)
}

// possibleChats has one chat for each listed group, and two for each kind of
// unlisted chat that can be admitted.
func (r Rules) possibleChats() (chats []Chat) {
	if r.DMPolicy != AdmitNobody {
		chats = append(chats, Chat{Kind: ChatDirect}, Chat{Kind: ChatDirect})
	}
	if r.GroupPolicy == AdmitOpen || r.GroupPolicy == AdmitPairing {
		chats = append(chats, Chat{Kind: ChatGroup}, Chat{Kind: ChatGroup})
	}
	for id := range r.Groups {
		if id != AnyGroup && cmp.Or(r.GroupPolicy, AdmitNobody) != AdmitNobody {
			chats = append(chats, Chat{ID: id, Kind: ChatGroup})
		}
	}
	return chats
}

func (r Rules) sharedWorkspaces() (shared []string) {
	rooms := map[string]int{}
	for _, chat := range r.possibleChats() {
		if cwd := r.Settings(chat).Cwd; !perRoom(cwd) {
			if rooms[cwd]++; rooms[cwd] == 2 {
				shared = append(shared, cwd)
			}
		}
	}
	return shared
}

func (s RoomSettings) check(field string, f folders) error {
	err := f.checkWorkspace(s.Cwd)
	if err != nil {
		err = fmt.Errorf("%s.Cwd: %w", field, err)
	}
	return errors.Join(err,
		oneOf(field+".DispatchMode", s.DispatchMode, DispatchFollowup, DispatchCollect, DispatchSteer),
		oneOf(field+".Progress", s.Progress, ProgressOff, ProgressReaction, ProgressCard),
		oneOf(field+".Language", s.Language, LanguageAuto, English, Chinese))
}

// oneOf accepts the empty value, which stands for the default.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s: %q is not one of %v", field, value, allowed)
}
