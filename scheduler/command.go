package scheduler

import (
	"context"
	"errors"
	"strings"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
	"qtag/store"
)

const commandName = "schedule"

func (s *Scheduler) command() channelbase.Command {
	return channelbase.Command{
		Name: commandName, Aliases: []string{"loop", "定时", "定时任务"}, Usage: `"<time>" <prompt> | list | cancel <id>`,
		Help: say.help, Repeatable: true, Run: s.runCommand,
	}
}

// commandOn is what members type to do something to a job.
func commandOn(channel *channelbase.ChannelBase, verb string, id JobID) string {
	return markdown.Code(strings.TrimSpace(channel.CommandName(commandName) + " " + verb + " " + string(id)))
}

func (s *Scheduler) runCommand(ctx context.Context, call *channelbase.Invocation) error {
	verb, rest := typed.Cut(call.Args)
	switch id := JobID(rest); strings.TrimRight(verb, ".,:;!?。") {
	case "", "help", "帮助":
		return call.Reply(ctx, say.usage.With(call.Channel().CommandName(commandName)))
	case "add", "new", "create", "添加", "新建", "创建":
		return s.addCommand(ctx, call, rest)
	case "list", "ls", "列表":
		return s.showCommand(ctx, call, "")
	case "show", "inspect", "查看", "详情":
		return s.showCommand(ctx, call, id)
	case "run", "运行", "执行":
		return s.changeCommand(ctx, call, id, s.mayRun, s.askForRun, describeAsked)
	case "enable", "resume", "启用", "恢复":
		return s.changeCommand(ctx, call, id, s.mayEnable, s.enable, func(j *Job) channelbase.Text { return s.confirm(say.enabled, j) })
	case "disable", "pause", "停用", "禁用", "暂停":
		return s.changeCommand(ctx, call, id, nil, s.disable, func(j *Job) channelbase.Text {
			return say.disabled.With(j.name(), commandOn(call.Channel(), "enable", j.ID))
		})
	case "cancel", "delete", "remove", "rm", "取消", "删除":
		return s.changeCommand(ctx, call, id, nil, s.cancel, func(j *Job) channelbase.Text { return say.cancelled.With(j.name()) })
	}
	return s.addCommand(ctx, call, call.Args)
}

func (s *Scheduler) addCommand(ctx context.Context, call *channelbase.Invocation, args string) error {
	spec, err := parseSpec(args)
	if err != nil {
		return err
	}
	if err := s.mayAllow(ctx, call, spec.Allow); err != nil {
		return err
	}
	spec.Room, spec.Thread, spec.Creator = call.Room, call.Thread, call.Sender
	askedAt := call.SentAt
	if askedAt.IsZero() {
		askedAt = s.config.Clock.Now()
	}
	j, err := s.draft(spec, askedAt)
	if err != nil {
		return err
	}
	warnings, err := s.warnings(ctx, call.Channel(), j)
	if err != nil {
		return err
	}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		err := s.insert(tx, j, actor{call.Sender, call.ID})
		return channelbase.Paragraphs(s.confirm(say.added, &j.Job), warnings), err
	})
}

func (s *Scheduler) mayAllow(ctx context.Context, call *channelbase.Invocation, patterns []string) error {
	if len(patterns) == 0 {
		return nil
	}
	may, err := s.config.MayApprove(ctx, call.Room, call.Sender.ID)
	if err == nil && !may {
		return refuse(channelbase.ReasonNotOperator, say.mayNotAllow)
	}
	return err
}

// mayEnable asks what adding would: enabling grants the job's commands afresh,
// perhaps in another workspace.
func (s *Scheduler) mayEnable(ctx context.Context, call *channelbase.Invocation, j *Job) error {
	return s.mayAllow(ctx, call, j.Allow)
}

func (s *Scheduler) mayRun(ctx context.Context, call *channelbase.Invocation, j *Job) error {
	if err := s.mayAllow(ctx, call, j.Allow); err != nil {
		return err
	}
	err := s.checkNow(ctx, j)
	if errors.Is(err, channelbase.ErrNoColdSend) {
		return refuse(ReasonNoColdSend, say.noColdSend)
	}
	if refusal, refused := errors.AsType[*channelbase.Refusal](err); refused {
		why := refusal.Text
		if why.IsZero() {
			why = channelbase.Verbatim(markdown.Code(string(refusal.Reason)))
		}
		return refuse(refusal.Reason, say.didNotRun.With(j.name(), why))
	}
	return err
}

// showCommand shows one job or, with no id, lists the room's.
func (s *Scheduler) showCommand(ctx context.Context, call *channelbase.Invocation, id JobID) error {
	jobs, err := roomJobs(s.db.Read(ctx), call.Room)
	if err != nil {
		return err
	}
	if id == "" {
		return call.Reply(ctx, describeAll(jobs))
	}
	j, err := pick(jobs, id)
	if err != nil {
		return err
	}
	return call.Reply(ctx, s.describe(&j.Job))
}

// changeCommand changes a job for its creator or an operator. permit may be nil.
func (s *Scheduler) changeCommand(ctx context.Context, call *channelbase.Invocation, id JobID,
	permit func(context.Context, *channelbase.Invocation, *Job) error, do change, reply func(*Job) channelbase.Text,
) error {
	found, err := findIn(s.db.Read(ctx), call.Room, id)
	if err != nil {
		return err
	}
	if err = found.checkOwner(call.Role, call.Sender); err == nil && permit != nil {
		err = permit(ctx, call, &found.Job)
	}
	if err != nil {
		return err
	}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		j, err := findAnywhere(tx, found.ID) // it may have fired since
		if err != nil {
			return channelbase.Text{}, err
		}
		err = do(tx, j, actor{call.Sender, call.ID})
		return reply(&j.Job), err
	})
}
