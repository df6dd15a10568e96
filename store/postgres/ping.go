package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Ping logs in to a database, and changes nothing there.
func Ping(ctx context.Context, url string) error {
	handle, closeHandle, err := Config{URL: url, LeaseTime: time.Second}.connect(new(sockets))
	if err == nil {
		err = errors.Join(handle.PingContext(ctx), closeHandle())
	}
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	return nil
}
