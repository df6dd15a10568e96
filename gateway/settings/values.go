package settings

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"qtag/internal/typed"
)

// Duration is a length of time above zero, written "90s", "1h30m" or "30d".
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	clean := strings.ReplaceAll(typed.Fold(string(text)), " ", "")
	parsed, err := time.ParseDuration(clean)
	if number, ok := strings.CutSuffix(clean, "d"); ok {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); err == nil {
			parsed, err = time.ParseDuration(strconv.FormatFloat(24*days, 'f', -1, 64) + "h")
		}
	}
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`must be a length of time above zero, such as "90s", "5m", "2h" or "30d", not %s`, quote(string(text)))
	}
	*d = Duration(parsed)
	return nil
}

// Zone is a time zone, written with its IANA name.
type Zone struct{ Location *time.Location }

// MarshalText implements [encoding.TextMarshaler].
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.Location.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (z *Zone) UnmarshalText(text []byte) (err error) {
	name := trim(string(text))
	if z.Location, err = time.LoadLocation(name); err != nil || name == "" {
		return fmt.Errorf(`must be a time zone such as "Asia/Shanghai" or "UTC", not %s`, quote(name))
	}
	return nil
}
