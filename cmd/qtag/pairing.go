package main

import (
	"github.com/spf13/cobra"

	"qtag/channelbase"
	"qtag/gateway/admin"
)

func pairingCommand() *cobra.Command {
	list := action(command("list [channel]", "List the codes that wait, and who has been paired", "allowlist"),
		admin.ListPairings, channelArg, func(s *screen, pairings []channelbase.Pairing) {
			table(s, pairings, "Nobody is paired or waiting.", "CHANNEL\tKIND\tID\tCODE\tEXPIRES\tAPPROVED\tNAME",
				func(p channelbase.Pairing) []any {
					return []any{p.Channel, p.Kind, p.ID, p.Code, p.ExpiresAt, p.ApprovedAt, p.Name}
				})
		})
	approve := action(command("approve [channel] <code>", "Admit whoever was given a code"),
		admin.ApprovePairing, func(args []string) (in admin.PairingCode) {
			in.ChannelFilter, in.Code = channelAnd(args)
			return in
		}, func(s *screen, p channelbase.Pairing) {
			s.line("Paired the %s %s (%s) on %s.", p.Kind, p.Name, p.ID, p.Channel)
		})
	revoke := action(command("revoke [channel] <id>", "Withdraw the pairing of a user or a group"),
		admin.RevokePairing, func(args []string) (in admin.PairedID) {
			in.ChannelFilter, in.ID = channelAnd(args)
			return in
		}, func(s *screen, p admin.PairedID) { s.line("Revoked %s.", p.ID) })
	return group("pairing", "Admit strangers and new groups by their codes", list, approve, revoke)
}
