package gateway_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/gateway"
	"qtag/gateway/settings"
)

// BenchmarkNew is all that comes before the first call to a platform.
func BenchmarkNew(b *testing.B) {
	file, err := settings.Parse("bench", []byte(`{"channels": {"eng": {"type": "dingtalk", "clientId": "a", "clientSecret": "b",
		"apiHost": "platform.invalid", "oapiHost": "platform.invalid"}}}`), []string{"HOME=" + b.TempDir()})
	require.NoError(b, err)
	used := b.TempDir()
	for name, state := range map[string]func() string{"fresh": b.TempDir, "used": func() string { return used }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g, err := gateway.New(b.Context(), gateway.Config{Settings: file, StateDir: state(), Logger: slog.New(slog.DiscardHandler)})
				require.NoError(b, err)
				require.NoError(b, g.Close())
			}
		})
	}
}
