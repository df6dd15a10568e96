package feishu

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"qtag/channelbase"
)

// React marks a message as being worked on. The handle is the reaction's id.
func (a *Adapter) React(ctx context.Context, _ channelbase.Chat, message channelbase.MessageID, _ channelbase.Language) (string, error) {
	reply, err := a.api.call(ctx, http.MethodPost, messagePath(message)+"/reactions", []byte(`{"reaction_type":{"emoji_type":"OnIt"}}`))
	if err != nil {
		return "", fmt.Errorf("feishu: adding a reaction: %w", err)
	}
	return reply.Get("data.reaction_id").Str, nil
}

// Unreact removes the mark that [Adapter.React] added.
func (a *Adapter) Unreact(ctx context.Context, _ channelbase.Chat, message channelbase.MessageID, handle string) error {
	if _, err := a.api.call(ctx, http.MethodDelete, messagePath(message)+"/reactions/"+url.PathEscape(handle), nil); err != nil {
		return fmt.Errorf("feishu: removing a reaction: %w", err)
	}
	return nil
}
