package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/scheduler"
)

// Explain tells what became of a message, or of a room's latest ones.
var Explain = Operation[Question, Explanation]{http.MethodGet, "/workspace/why", (*service).explain}

// Question names a room or a message.
type Question struct {
	ChannelFilter
	Reader
	// About is a chat id, a title, a platform's message id, or a reference such as T42.
	About string `json:"about"`
	// Limit is how many of a room's finished turns to show. The default is 10.
	Limit int `json:"limit,omitempty"`
}

// Explanation is all that is on record about a [Question].
type Explanation struct {
	// Findings are what holds the rooms up now, in words.
	Findings    []string                  `json:"findings"`
	Rooms       []channelbase.RoomRecord  `json:"rooms"`
	Turns       []ExplainedTurn           `json:"turns"`
	Undelivered []channelbase.Undelivered `json:"undelivered"`
}

// ExplainedTurn is a turn, with its reason put in words.
type ExplainedTurn struct {
	channelbase.TurnRecord
	Meaning string `json:"meaning,omitempty"`
}

func (s *service) explain(ctx context.Context, in Question) (Explanation, error) {
	out := Explanation{Findings: []string{}, Turns: []ExplainedTurn{}, Undelivered: []channelbase.Undelivered{}}
	if in.Limit < 0 {
		return out, invalid("limit cannot be negative")
	}
	rooms, turns, err := s.subjects(ctx, in)
	if err != nil {
		return out, err
	}
	status, err := s.status(ctx, None{})
	if err != nil {
		return out, err
	}
	aboutMessage := len(turns) > 0
	for _, room := range rooms {
		undelivered, err := s.records.Undelivered(ctx, room.Channel, room.ID)
		if err != nil {
			return out, err
		}
		holds, err := s.holds(ctx, room.Room)
		if err != nil {
			return out, err
		}
		for _, finding := range slices.Concat(findings(room, status), holds) {
			out.Findings = append(out.Findings, strings.TrimSpace(finding.In(in.Language)))
		}
		out.Undelivered = append(out.Undelivered, slices.DeleteFunc(undelivered, func(u channelbase.Undelivered) bool {
			return aboutMessage && !slices.ContainsFunc(turns, func(turn channelbase.TurnRecord) bool { return turn.ID == u.Turn })
		})...)
		if !aboutMessage {
			history, err := s.records.History(ctx, room.Room, cmp.Or(in.Limit, 10))
			if err != nil {
				return out, err
			}
			turns = append(turns, history...)
		}
	}
	for _, turn := range turns {
		out.Turns = append(out.Turns, ExplainedTurn{turn, meanings[turn.Reason].In(in.Language)})
	}
	out.Rooms = list(rooms)
	return out, nil
}

// subjects finds the rooms that a question names, or else the turns and their rooms.
func (s *service) subjects(ctx context.Context, in Question) (rooms []channelbase.RoomRecord, turns []channelbase.TurnRecord, err error) {
	about := strings.TrimSpace(in.About)
	if turns, err = s.records.Find(ctx, about); err != nil {
		return nil, nil, err
	}
	turns = slices.DeleteFunc(turns, func(turn channelbase.TurnRecord) bool { return in.Channel != "" && turn.Room.Channel != in.Channel })
	// A reference in full means its turn, whatever a group has called itself.
	if !slices.ContainsFunc(turns, func(turn channelbase.TurnRecord) bool { return turn.ID.String() == about }) {
		if rooms, err = s.findRooms(ctx, in.Channel, about); err != nil || len(rooms) > 0 {
			return rooms, nil, err
		}
	}
	if len(turns) == 0 {
		return nil, nil, notFound("no room or message is known as %q: either the platform never delivered it "+
			"(is the bot in the group, and was it mentioned?) or its record has expired", in.About)
	}
	for _, turn := range turns {
		found, err := s.roomsWithID(ctx, turn.Room.Channel, turn.Room.ID)
		if err != nil {
			return nil, nil, err
		}
		if len(found) > 0 && !slices.ContainsFunc(rooms, func(room channelbase.RoomRecord) bool { return room.Room == found[0].Room }) {
			rooms = append(rooms, found[0])
		}
	}
	return rooms, turns, nil
}

func findings(room channelbase.RoomRecord, status Status) (found []channelbase.Text) {
	if !status.Running {
		found = append(found, say.notRunning)
	}
	for _, channel := range status.Channels {
		if status.Running && channel.Channel == room.Channel && channel.Link != channelbase.LinkUp {
			found = append(found, say.link.With(room.Channel, channel.Link, channel.Problem))
		}
	}
	for _, agent := range status.Agents {
		if slices.Contains(agent.Channels, room.Channel) && agent.InTrouble() {
			found = append(found, say.agentFailing.With(agent.LastError))
		}
	}
	if room.ShutOut != "" {
		found = append(found, say.shutOut.With(cmp.Or(meanings[room.ShutOut], channelbase.Verbatim(string(room.ShutOut)))))
	}
	if room.Unsent > 0 {
		found = append(found, say.unsent)
	}
	return found
}

// holds are the pauses, spent budgets, open requests and failing jobs of a room.
func (s *service) holds(ctx context.Context, room channelbase.Room) (found []channelbase.Text, err error) {
	pauses, pausesErr := s.Pauses.Covering(ctx, governor.PauseTarget{Channel: room.Channel, Chat: room.ID})
	for _, pause := range pauses {
		what := cmp.Or(channelbase.Verbatim(cmp.Or(string(pause.Chat), pause.Channel)), say.everything)
		found = append(found, say.paused.With(pause.By.Name, what, pause.Note))
	}
	balances, balancesErr := s.Budgets.Balances(ctx, governor.Spender{Room: room})
	for _, balance := range balances {
		if balance.Exhausted() {
			found = append(found, say.spent.With(balance.Scope, balance.End.Format(time.RFC3339)))
		}
	}
	requests, requestsErr := s.Approvals.Waiting(ctx)
	for _, request := range requests {
		if request.Room.Channel == room.Channel && request.Room.ID == room.ID {
			found = append(found, say.vote.With(request.Turn, request.ID, request.Summary))
		}
	}
	jobs, jobsErr := s.Scheduler.List(ctx, scheduler.Filter{Channel: room.Channel, Chat: room.ID})
	for _, job := range jobs {
		if job.LastStatus != "" && job.LastStatus != scheduler.StatusOK {
			found = append(found, say.jobFailed.With(job.ID, job.LastStatus, cmp.Or(job.LastError, string(job.LastReason))))
		}
	}
	return found, errors.Join(pausesErr, balancesErr, requestsErr, jobsErr)
}
