package dingtalk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

const (
	// frameInterval gives a minute's answer six frames. With the call that posts
	// its card and the two that close it, that is nine of the month's 5,000.
	frameInterval = 2 * time.Second
	// trackPrefix tells qtag's cards from those of a host that shares the app.
	trackPrefix = "qtag-"
)

// PostCard delivers a card in one call. It needs the permission
// Card.Instance.Write. The error is always a [*channelbase.SendError].
func (a *Adapter) PostCard(ctx context.Context, message channelbase.Outgoing, card channelbase.Card) (handle string, err error) {
	handle = trackPrefix + message.Key
	if err := a.postCard(ctx, message, handle, card); err != nil {
		return handle, sendError(fmt.Errorf("posting a card: %w", err))
	}
	return handle, nil
}

func (a *Adapter) postCard(ctx context.Context, message channelbase.Outgoing, track string, card channelbase.Card) error {
	if err := checkAddress(message.Chat); err != nil {
		return err
	}
	type space struct {
		Forwardable bool `json:"supportForward"`
	}
	type delivery struct {
		RobotCode string                        `json:"robotCode"`
		SpaceType string                        `json:"spaceType,omitempty"`
		Mentions  map[channelbase.UserID]string `json:"atUserIds,omitempty"`
	}
	request := struct {
		Template       string    `json:"cardTemplateId"`
		Track          string    `json:"outTrackId"`
		Callback       string    `json:"callbackType"`
		Data           cardData  `json:"cardData"`
		UserIDType     int       `json:"userIdType"`
		Space          string    `json:"openSpaceId"`
		GroupSpace     *space    `json:"imGroupOpenSpaceModel,omitempty"`
		GroupDelivery  *delivery `json:"imGroupOpenDeliverModel,omitempty"`
		DirectSpace    *space    `json:"imRobotOpenSpaceModel,omitempty"`
		DirectDelivery *delivery `json:"imRobotOpenDeliverModel,omitempty"`
	}{Template: a.config.AnswerTemplate, Track: track, Callback: "STREAM", Data: a.dataOf(track, card), UserIDType: 1}
	question := card.Kind == channelbase.CardQuestion
	if question {
		request.Template = a.config.QuestionTemplate
	}
	model, to := &space{Forwardable: !question}, &delivery{RobotCode: a.config.ClientID}
	if message.Chat.IsGroup() {
		request.Space, request.GroupSpace, request.GroupDelivery = "dtv1.card//IM_GROUP."+string(message.Chat.ID), model, to
	} else {
		to.SpaceType = "IM_ROBOT"
		request.Space, request.DirectSpace, request.DirectDelivery = "dtv1.card//IM_ROBOT."+string(message.Chat.Peer), model, to
	}
	if asker := message.Requester; a.mentionsAsker(message) {
		to.Mentions = map[channelbase.UserID]string{asker.ID: cmp.Or(asker.Name, string(asker.ID))}
	}

	reply, err := a.api.call(ctx, http.MethodPost, "/v1.0/card/instances/createAndDeliver", adapterkit.Encode(request))
	// A card can exist without having been delivered, so an answer is not trusted to one.
	if question && refusedWith(err, "param.cardAlreadyExist") {
		return nil
	}
	if result := reply.Get("result.deliverResults.0"); err == nil && !result.Get("success").Bool() {
		return fmt.Errorf("DingTalk did not deliver it: %q", adapterkit.Excerpt(result.Get("errorMsg").Str))
	}
	return err
}

// UpdateCard takes one call, or two to close an answer. Streaming needs the
// permission Card.Streaming.Write. The error is always a [*channelbase.SendError].
func (a *Adapter) UpdateCard(ctx context.Context, _ channelbase.Outgoing, handle string, card channelbase.Card) error {
	if err := a.updateCard(ctx, handle, card); err != nil {
		return sendError(fmt.Errorf("updating a card: %w", err))
	}
	return nil
}

func (a *Adapter) updateCard(ctx context.Context, track string, card channelbase.Card) error {
	a.unanswered.wait(ctx, track)
	data := a.dataOf(track, card)
	if card.Kind == channelbase.CardAnswer {
		err := a.streamCard(ctx, track, data.Params[streamKey], card.State)
		// A stream may refuse to close twice, and it is the update that shows the answer.
		if card.State == channelbase.CardLive || (err != nil && verdictOf(err) != rejected) {
			return err
		}
	}
	type options struct {
		ByKey bool `json:"updateCardDataByKey"`
	}
	return a.putCard(ctx, "/v1.0/card/instances", adapterkit.Encode(struct {
		Track   string   `json:"outTrackId"`
		Data    cardData `json:"cardData"`
		Options options  `json:"cardUpdateOptions"`
	}{track, data, options{ByKey: true}}))
}

func (a *Adapter) streamCard(ctx context.Context, track, content string, state channelbase.CardState) error {
	return a.putCard(ctx, "/v1.0/card/streaming", adapterkit.Encode(struct {
		Track   string `json:"outTrackId"`
		GUID    string `json:"guid"`
		Key     string `json:"key"`
		Content string `json:"content"`
		Full    bool   `json:"isFull"`
		Final   bool   `json:"isFinalize"`
		Failed  bool   `json:"isError"`
	}{track, rand.Text(), streamKey, content, true, state != channelbase.CardLive, state == channelbase.CardFailed}))
}

func (a *Adapter) putCard(ctx context.Context, path string, body []byte) error {
	reply, err := a.api.call(ctx, http.MethodPut, path, body)
	if err == nil && (!reply.Get("success").Bool() || reply.Get("result").Raw == "false") {
		return errors.New("DingTalk declined it")
	}
	return err
}
