package secret

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
)

// Logger returns a logger that masks messages and attributes before they reach
// logger. Attributes that logger already has are beyond its reach.
func (m *Masker) Logger(logger *slog.Logger) *slog.Logger {
	if m == nil || logger == nil {
		return logger
	}
	return slog.New(handler{logger.Handler(), m})
}

type handler struct {
	slog.Handler
	masker *Masker
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, h.masker.Mask(record.Message), record.PC)
	for attr := range record.Attrs {
		masked.AddAttrs(h.attr(attr))
	}
	return h.Handler.Handle(ctx, masked)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(h.attrs(attrs)), h.masker}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(h.masker.Mask(name)), h.masker}
}

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = h.attr(attr)
	}
	return masked
}

func (h handler) attr(attr slog.Attr) slog.Attr {
	key, value := h.masker.Mask(attr.Key), attr.Value.Resolve()
	switch value.Kind() {
	case slog.KindString:
		value = slog.StringValue(h.masker.Mask(value.String()))
	case slog.KindGroup:
		value = slog.GroupValue(h.attrs(value.Group())...)
	case slog.KindAny:
		value = h.opaque(value)
	default:
	}
	return slog.Attr{Key: key, Value: value}
}

// opaque tries a value as text and JSON handlers would print it. It stays as it
// is, type included, unless that shows a secret.
func (h handler) opaque(value slog.Value) slog.Value {
	subject := value.Any()
	switch raw := subject.(type) {
	case []byte:
		subject = string(raw)
	case json.RawMessage:
		subject = string(raw)
	}
	encoded, _ := json.Marshal(subject) // what cannot be encoded cannot leak that way
	for _, printed := range [...]string{fmt.Sprintf("%+v", subject), string(encoded)} {
		if masked := h.masker.Mask(printed); masked != printed {
			return slog.StringValue(masked)
		}
	}
	return value
}
