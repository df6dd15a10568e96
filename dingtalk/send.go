package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// Send posts one message as markdown, by the chat's session webhook or else by
// the robot API. Only the latter gives an id. The error is always a
// [*channelbase.SendError].
func (a *Adapter) Send(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	id, err := a.send(ctx, message)
	if err != nil {
		return "", sendError(err)
	}
	return id, nil
}

func (a *Adapter) send(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	if strings.TrimSpace(message.Text) == "" {
		return "", errors.New("the message has no text")
	}
	body := a.fit(message.Text)
	hook := webhookOf(message.ReplyHandle)
	// Where there is no other way, DingTalk's clock may as well decide.
	if !a.allows(hook) || (hook.expired(a.config.Clock.Now()) && checkAddress(message.Chat) == nil) {
		return a.sendByRobot(ctx, message.Chat, "sampleMarkdown", adapterkit.Encode(body))
	}

	hookErr := a.sendByWebhook(ctx, hook, message, body)
	hookVerdict := verdictOf(hookErr)
	switch hookVerdict {
	case delivered:
		return "", nil
	case deadWebhook, staleToken, unsent, blocked: // Certainly not posted, and the fault may be the webhook's alone.
	default:
		return "", fmt.Errorf("session webhook: %w", hookErr)
	}

	id, err := a.sendByRobot(ctx, message.Chat, "sampleMarkdown", adapterkit.Encode(body))
	if mayRecover := hookVerdict == unsent || hookVerdict == blocked; mayRecover && verdictOf(err) == rejected {
		return "", fmt.Errorf("session webhook: %w (and then %s)", hookErr, err.Error())
	}
	return id, err
}

// isStaffID tells an organisation's user id from the encrypted id that stands
// in for it, which can be neither mentioned nor written to.
func isStaffID(id channelbase.UserID) bool {
	const longest = 256
	return id != "" && len(id) <= longest && !strings.HasPrefix(string(id), "$:")
}

func (a *Adapter) mentionsAsker(message channelbase.Outgoing) bool {
	return a.config.AtSender && message.Chat.IsGroup() && isStaffID(message.Requester.ID)
}

// checkAddress says why the robot API cannot reach a chat.
func checkAddress(chat channelbase.Chat) error {
	switch {
	case chat.Kind != channelbase.ChatGroup && chat.Kind != channelbase.ChatDirect:
		return fmt.Errorf("%w, and is marked as neither a group nor a direct chat", errNoAddress)
	case chat.IsGroup() && chat.ID == "":
		return fmt.Errorf("%w, and no id", errNoAddress)
	case !chat.IsGroup() && !isStaffID(chat.Peer):
		return fmt.Errorf("%w, and its member has no staff id: they are outside the organisation, or the robot is not published", errNoAddress)
	}
	return nil
}

func (a *Adapter) sendByRobot(ctx context.Context, chat channelbase.Chat, template string, param []byte) (channelbase.MessageID, error) {
	if err := checkAddress(chat); err != nil {
		return "", err
	}
	request := struct {
		RobotCode string               `json:"robotCode"`
		Group     channelbase.ChatID   `json:"openConversationId,omitempty"`
		UserIDs   []channelbase.UserID `json:"userIds,omitempty"`
		Template  string               `json:"msgKey"`
		Param     string               `json:"msgParam"`
	}{RobotCode: a.config.ClientID, Template: template, Param: string(param)}
	path := "/v1.0/robot/groupMessages/send"
	if chat.IsGroup() {
		request.Group = chat.ID
	} else {
		path, request.UserIDs = "/v1.0/robot/oToMessages/batchSend", []channelbase.UserID{chat.Peer}
	}

	reply, err := a.api.call(ctx, http.MethodPost, path, adapterkit.Encode(request))
	switch { // A direct message can fail inside a 200.
	case err != nil:
	case reply.Get("invalidStaffIdList.0").Exists():
		err = errors.New("the member has left the organisation, or is outside the app's visible range")
	case reply.Get("flowControlledStaffIdList.0").Exists():
		err = &refusal{status: http.StatusOK, code: "send.too.fast", message: "too many messages to this member"}
	default:
		return channelbase.MessageID(reply.Get("processQueryKey").Str), nil
	}
	return "", fmt.Errorf("robot API: %w", err)
}
