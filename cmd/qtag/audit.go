package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/governor"
)

func auditCommand() *cobra.Command {
	var query admin.AuditQuery
	queried := func([]string) admin.AuditQuery { return query }
	audit := action(command("audit", "Show who did what, newest first"), admin.SearchAudit, queried, showAudit)
	audit.Flags().IntVar(&query.Limit, "limit", 50, "how many rows to show")
	audit.Flags().Int64Var(&query.Before, "before", 0, "only rows before this `seq`, for the next page")

	export := command("export", "Print every row that matches as JSON Lines, oldest first")
	export.RunE = download(admin.ExportAudit, queried)
	export.Flags().Bool("json", true, "the export is JSON in any case")
	for _, cmd := range []*cobra.Command{audit, export} {
		flags := cmd.Flags()
		placeFlags(flags, &query.Place)
		flags.StringVar(&query.Member, "member", "", "only this user `id`")
		flags.StringVar(&query.Turn, "turn", "", "only this `reference`, such as T42")
		flags.StringVar(&query.Kind, "kind", "", "only this kind, such as tool.called, or a family, such as budget")
		flags.StringVar(&query.Text, "text", "", "only rows that hold these words")
		flags.Func("since", "from this `time`: 2027-01-02, \"2027-01-02 15:04\", RFC 3339, or 24h for so long ago", timeInto(&query.Since))
		flags.Func("until", "before this `time`", timeInto(&query.Until))
	}

	var head string
	verify := command("verify [head]", "Check that no row was edited, removed or moved; an earlier head also catches a cut tail")
	verify.Flags().StringVar(&head, "head", "", "an earlier head's `hash`")
	action(verify, admin.VerifyAudit, func(args []string) admin.AuditCheck { return admin.AuditCheck{Head: cmp.Or(arg(args, 0), head)} },
		func(s *screen, proof governor.AuditProof) {
			s.line("The trail is whole: %d rows, after %d that retention removed.", proof.Rows, proof.Pruned)
			s.line("Keep this head elsewhere, for the next check: %s", proof.Head)
		})
	audit.AddCommand(export, verify)
	return audit
}

func showAudit(s *screen, page admin.AuditPage) {
	none := "No row matches."
	if page.Next > 0 {
		none = "No row matches so far."
	}
	table(s, page.Rows, none, "SEQ\tTIME\tKIND\tCHANNEL\tROOM\tMEMBER\tTURN\tREASON\tDETAIL", func(r governor.AuditRow) []any {
		return []any{r.Seq, r.At, r.Kind, r.Channel, r.Chat, who(r.Member), ref(r.Turn), r.Reason, r.Detail}
	})
	if page.Next > 0 {
		s.line("Older rows are yet to be searched: add --before %d, or search them all with \"qtag audit export\".", page.Next)
	}
}

// timeInto reads a time as tables print it, in the host's zone.
func timeInto(into *time.Time) func(string) error {
	return func(text string) (err error) {
		var ago settings.Duration
		if ago.UnmarshalText([]byte(text)) == nil {
			*into = time.Now().Add(-time.Duration(ago))
			return nil
		}
		for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
			if *into, err = time.ParseInLocation(layout, text, time.Local); err == nil {
				return nil
			}
		}
		return errors.New(`write 2027-01-02, "2027-01-02 15:04", 2027-01-02T15:04:05+08:00 or 24h`)
	}
}
