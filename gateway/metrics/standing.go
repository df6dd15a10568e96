package metrics

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/gateway/admin"
)

// standing collects what is read at each scrape, rather than counted.
type standing func(context.Context) (admin.Status, error)

// Describe sends nothing, which leaves the collector unchecked and spares the start a scrape.
func (standing) Describe(chan<- *prometheus.Desc) {}

func (read standing) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	status, err := read(ctx)
	series{out, nil}.gauge("qtag_store_up", "Whether the store could be read.", oneIf(err == nil))
	if err != nil {
		return
	}
	for _, c := range status.Channels {
		channel := series{out, prometheus.Labels{"channel": c.Channel}}
		channel.gauge("qtag_link_up", "Whether the socket or webhook to the platform is up.", oneIf(c.Link == channelbase.LinkUp))
		channel.gauge("qtag_rooms", "Rooms that have spoken or been addressed.", c.Rooms)
		channel.gauge("qtag_queue_depth", "Turns that are waiting.", c.Waiting)
		channel.gauge("qtag_turns_running", "Turns that are running.", c.Running)
		channel.gauge("qtag_messages_unsent", "Messages that are still being tried.", c.Unsent)
		channel.gauge("qtag_messages_undelivered", "Messages that were given up on in the last week.", c.Undelivered)
		channel.send(prometheus.CounterValue, "qtag_platform_calls_total", "Calls to the platform in this calendar month.", c.Calls)
		channel.gauge("qtag_platform_call_quota", "The month's limit on calls, or 0 for none.", c.CallQuota)
	}
	for _, a := range status.Agents {
		agent := series{out, prometheus.Labels{"channels": strings.Join(a.Channels, ",")}}
		agent.gauge("qtag_agent_up", "Whether the agent is ready.", oneIf(a.State == acp.StateReady))
		agent.gauge("qtag_agent_crash_loop", "Whether the agent keeps dying.", oneIf(a.CrashLoop))
		agent.gauge("qtag_agent_sessions", "Sessions that are open.", a.Sessions)
		agent.send(prometheus.CounterValue, "qtag_agent_restarts_total", "Times that the agent was started again.", a.Restarts)
	}
}

// series sends figures that share their labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) gauge(name, help string, value int) { s.send(prometheus.GaugeValue, name, help, value) }

func (s series) send(kind prometheus.ValueType, name, help string, value int) {
	description := prometheus.NewDesc(name, help, nil, s.labels)
	metric, err := prometheus.NewConstMetric(description, kind, float64(value))
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	s.out <- metric
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
