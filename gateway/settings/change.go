package settings

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Reread loads the file again, with the environment that it was first loaded with.
func (f *File) Reread() (*File, error) {
	if f.origin.path == "" {
		return nil, errors.New("these settings did not come from a file, so they cannot be read again")
	}
	return Load(f.origin.path, f.origin.environ)
}

// HoldingBack returns the settings that can follow those in force with no
// restart, and names the ones that it had to leave as they are.
func (f *File) HoldingBack(inForce *File) (_ *File, held []Path) {
	next := *f
	hold := func(at Path, into, old any, fixed func(key string) bool) {
		for key, values := range fieldPairs(reflect.ValueOf(into).Elem(), reflect.ValueOf(old).Elem()) {
			if fixed(key) && !same(values[0], values[1]) {
				values[0].Set(values[1])
				held = append(held, at.Key(key))
			}
		}
	}
	// A running gateway has opened its ports and its store, so a top-level key is fixed unless it is listed.
	live := []string{"channels", "agent", "env", "proxy", "timezone", "budget", "prices", "calendar", "memory", "admin"}
	hold("", &next, inForce, func(key string) bool { return !slices.Contains(live, key) })
	hold("admin", &next.Admin, &inForce.Admin, func(key string) bool { return key == "listen" })
	holdDaemon := func(at Path, agent, old *Agent) {
		if !reflect.DeepEqual(agent.Daemon, old.Daemon) {
			*agent, held = *old, append(held, at.Key("agent"))
		}
	}
	holdDaemon("", &next.Agent, &inForce.Agent)
	next.Channels = maps.Clone(f.Channels)
	for _, name := range f.Channels.Names() {
		if old, running := inForce.Channels[name]; running {
			channel, at := f.Channels[name], Path("channels").Key(name)
			hold(at, &channel, &old, func(key string) bool {
				return key == "sessionScope" || key == "commandPrefix" || key == "disabledCommands"
			})
			holdDaemon(at, &channel.Agent, &old.Agent)
			next.Channels[name] = channel
		}
	}
	return &next, held
}

// WithChannelsOf returns the settings with the channels that only other has as well.
func (f *File) WithChannelsOf(other *File) *File {
	both := *f
	both.Channels = maps.Clone(other.Channels)
	maps.Copy(both.Channels, f.Channels)
	return &both
}

// Differences names the settings that are not as in other. It shows no value.
func (f *File) Differences(other *File) []Path {
	found := differences("", reflect.ValueOf(*f), reflect.ValueOf(*other))
	slices.Sort(found)
	return found
}

func differences(at Path, a, b reflect.Value) (found []Path) {
	switch {
	case !a.IsValid() || !b.IsValid():
		return []Path{at}
	case a.Kind() == reflect.Map:
		keys := map[string]reflect.Value{}
		for _, key := range append(a.MapKeys(), b.MapKeys()...) {
			keys[key.String()] = key
		}
		for name, key := range keys {
			found = append(found, differences(at.Key(name), a.MapIndex(key), b.MapIndex(key))...)
		}
	case slices.Contains([]reflect.Type{reflect.TypeFor[File](), reflect.TypeFor[Channel](), reflect.TypeFor[Room]()}, a.Type()):
		for key, values := range fieldPairs(a, b) {
			found = append(found, differences(at.Key(key), values[0], values[1])...)
		}
	case !same(a, b):
		return []Path{at}
	}
	return found
}

// same compares zones by name, since one that has been used holds a cache.
func same(a, b reflect.Value) bool {
	if zone, ok := reflect.TypeAssert[Zone](a); ok {
		other, _ := reflect.TypeAssert[Zone](b)
		return (zone.Location == nil) == (other.Location == nil) && zone.Location.String() == other.Location.String()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// fieldPairs yields the values that two structs of one type have under each key.
func fieldPairs(a, b reflect.Value) func(yield func(string, [2]reflect.Value) bool) {
	return func(yield func(string, [2]reflect.Value) bool) {
		for _, f := range reflect.VisibleFields(a.Type()) {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if key != "" && !yield(key, [2]reflect.Value{a.FieldByIndex(f.Index), b.FieldByIndex(f.Index)}) {
				return
			}
		}
	}
}
