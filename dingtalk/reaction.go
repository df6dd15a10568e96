package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// React marks a message as being worked on. The handle is the mark's label,
// which is what DingTalk knows it by.
func (a *Adapter) React(ctx context.Context, chat channelbase.Chat, message channelbase.MessageID, language channelbase.Language) (string, error) {
	label := channelbase.Text{EN: "Working", ZH: "处理中"}.In(language)
	if err := a.emote(ctx, "/v1.0/robot/emotion/reply", chat.ID, message, label); err != nil {
		return "", fmt.Errorf("dingtalk: adding a reaction: %w", err)
	}
	return label, nil
}

// Unreact removes the mark that [Adapter.React] added.
func (a *Adapter) Unreact(ctx context.Context, chat channelbase.Chat, message channelbase.MessageID, handle string) error {
	if err := a.emote(ctx, "/v1.0/robot/emotion/recall", chat.ID, message, handle); err != nil {
		return fmt.Errorf("dingtalk: removing a reaction: %w", err)
	}
	return nil
}

func (a *Adapter) emote(ctx context.Context, path string, chat channelbase.ChatID, message channelbase.MessageID, label string) error {
	// These select the kind of reaction that shows free text.
	const textType, textEmotionID, background = 2, "2659900", "im_bg_1"
	type textEmotion struct {
		ID         string `json:"emotionId"`
		Name       string `json:"emotionName"`
		Text       string `json:"text"`
		Background string `json:"backgroundId"`
	}
	reply, err := a.api.call(ctx, http.MethodPost, path, adapterkit.Encode(struct {
		RobotCode string                `json:"robotCode"`
		Message   channelbase.MessageID `json:"openMsgId"`
		Chat      channelbase.ChatID    `json:"openConversationId"`
		Type      int                   `json:"emotionType"`
		Name      string                `json:"emotionName"`
		Text      textEmotion           `json:"textEmotion"`
	}{a.config.ClientID, message, chat, textType, label, textEmotion{textEmotionID, label, label, background}}))
	if err == nil && reply.Get("success").Type == gjson.False {
		return errors.New("DingTalk declined it")
	}
	return err
}
