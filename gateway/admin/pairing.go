package admin

import (
	"context"
	"net/http"
	"strings"

	"qtag/channelbase"
)

var (
	// ListPairings lists the codes that wait and the pairings that were approved.
	ListPairings = Operation[ChannelFilter, []channelbase.Pairing]{http.MethodGet, "/workspace/pairings", (*service).pairings}
	// ApprovePairing admits whoever was given a code.
	ApprovePairing = Operation[PairingCode, channelbase.Pairing]{http.MethodPost, "/workspace/pairings/approve", (*service).approvePairing}
	// RevokePairing withdraws a user's or a group's approval.
	RevokePairing = Operation[PairedID, PairedID]{http.MethodPost, "/workspace/pairings/revoke", (*service).revokePairing}
)

// PairingCode is what a stranger or a new group was told.
type PairingCode struct {
	ChannelFilter
	Code string `json:"code"`
}

// PairedID is a user's or a group's id.
type PairedID struct {
	ChannelFilter
	ID string `json:"id"`
}

func (s *service) pairings(ctx context.Context, in ChannelFilter) ([]channelbase.Pairing, error) {
	pairings, err := s.records.Pairings(ctx, in.Channel)
	if err == nil && len(pairings) == 0 {
		err = s.checkChannel(ctx, in.Channel)
	}
	return list(pairings), err
}

func (s *service) approvePairing(ctx context.Context, in PairingCode) (channelbase.Pairing, error) {
	pairing, err := s.records.ApprovePairing(ctx, in.Channel, in.Code)
	return pairing, withStatus(http.StatusNotFound, err, channelbase.ErrNoPairing)
}

func (s *service) revokePairing(ctx context.Context, in PairedID) (PairedID, error) {
	err := s.records.RevokePairing(ctx, in.Channel, strings.TrimSpace(in.ID))
	return in, withStatus(http.StatusNotFound, err, channelbase.ErrNoPairing)
}
