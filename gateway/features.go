package gateway

import (
	"context"

	"qtag/channelbase"
)

// features are qtag's own. One of each serves every channel.
type features struct{}

func (g *Gateway) newFeatures(context.Context) (*features, error) { return &features{}, nil }

func (f *features) all() []channelbase.Feature { return nil }
