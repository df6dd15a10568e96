package governor

import (
	"context"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/store"
)

var pauseSay = struct {
	helpPause, helpResume, room, channel, all                    channelbase.Text
	declined, cancelled, paused, already, resumed, idle, stillOn channelbase.Text
}{
	helpPause:  channelbase.Text{EN: "stop all work in this room (operators)", ZH: "暂停本会话的所有任务（操作员）"},
	helpResume: channelbase.Text{EN: "end this room's pause (operators)", ZH: "恢复本会话（操作员）"},
	room:       channelbase.Text{EN: "This room is paused until an operator uses `%s`.", ZH: "本会话已暂停，操作员可用 `%s` 恢复。"},
	channel:    channelbase.Text{EN: "The whole channel is paused, and only whoever runs qtag can resume it.", ZH: "整个渠道已暂停，只有 qtag 的运维人员可以恢复。"},
	all:        channelbase.Text{EN: "All channels are paused, and only whoever runs qtag can resume them.", ZH: "全部渠道已暂停，只有 qtag 的运维人员可以恢复。"},

	declined:  channelbase.Text{EN: "This was not run. %s", ZH: "本次请求未执行。%s"},
	cancelled: channelbase.Text{EN: "This task was cancelled. %s", ZH: "任务已取消。%s"},
	paused: channelbase.Text{
		EN: "Paused. Running work is cancelled, requests are declined and jobs are skipped until `%s`.",
		ZH: "已暂停。正在执行的任务将被取消；在 `%s` 之前，新请求会被拒绝，定时任务会被跳过。",
	},
	already: channelbase.Text{EN: "This room is paused already.", ZH: "本会话已处于暂停状态。"},
	resumed: channelbase.Text{EN: "Resumed. What was declined meanwhile has to be asked again.", ZH: "已恢复。暂停期间被拒绝的请求需要重新发送。"},
	idle:    channelbase.Text{EN: "This room is not paused.", ZH: "本会话没有暂停。"},
	stillOn: channelbase.Text{EN: "This room has no pause of its own now, but it cannot lift a wider one. %s", ZH: "本会话自身已无暂停，但无法解除更大范围的暂停。%s"},
}

// explain says what is paused and who can end that.
func (t PauseTarget) explain(channel *channelbase.ChannelBase) channelbase.Text {
	switch {
	case t.Channel == "":
		return pauseSay.all
	case t.Chat == "":
		return pauseSay.channel
	}
	return pauseSay.room.With(channel.CommandName("resume"))
}

func (p *Pauses) pauseCommand(ctx context.Context, call *channelbase.Invocation) error {
	if err := call.RequireOperator(); err != nil {
		return err
	}
	const maxNote = 500
	target, event := PauseTarget{call.Room.Channel, call.Room.ID}, call.Event(EventPaused)
	event.Detail = markdown.Excerpt(call.Channel().Mask(call.Args), maxNote)
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		if changed, err := p.set(tx, target, call.Sender, event.Detail); !changed {
			return pauseSay.already, err
		}
		return pauseSay.paused.With(call.Channel().CommandName("resume")), call.Channel().Emit(tx, target.event(event))
	})
}

func (p *Pauses) resumeCommand(ctx context.Context, call *channelbase.Invocation) error {
	if err := call.RequireOperator(); err != nil {
		return err
	}
	target := PauseTarget{call.Room.Channel, call.Room.ID}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		reply := pauseSay.idle
		lifted, err := target.lift(tx)
		if lifted {
			reply, err = pauseSay.resumed, call.Channel().Emit(tx, target.event(call.Event(EventResumed)))
		}
		if err != nil {
			return reply, err
		}
		wider, err := target.covering(tx)
		if len(wider) > 0 {
			reply = pauseSay.stillOn.With(wider[0].explain(call.Channel()))
		}
		return reply, err
	})
}
