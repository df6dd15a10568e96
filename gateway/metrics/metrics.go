// Package metrics gives a gateway's figures to Prometheus.
//
// A [Metrics] is a [channelbase.Feature], which counts turns as they pass, and an
// [http.Handler], which adds how the queues, links and agents stand at each
// scrape. It has a registry of its own, so it disturbs none of a host's. No label
// names a room or a member: the number of series does not grow with them.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"qtag/channelbase"
	"qtag/gateway/admin"
)

// Metrics counts what channels do, and answers scrapes.
type Metrics struct {
	http.Handler
	turns, refusals, tokens, deliveries *prometheus.CounterVec
	wait, duration                      *prometheus.HistogramVec

	mu      sync.Mutex
	started map[channelbase.TurnID]time.Time
	sweptAt time.Time
}

// New returns metrics that call status at each scrape.
func New(status func(context.Context) (admin.Status, error)) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(standing(status), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"channel"})
		registry.MustRegister(vector)
		return vector
	}
	return &Metrics{
		// With the store down, the counters and the process's figures are still worth having.
		Handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry, DisableCompression: true}),
		turns:      counter("qtag_turns_total", "Turns that ended.", "channel", "origin", "state"),
		refusals:   counter("qtag_refusals_total", "Messages that were refused, and turns that were declined.", "channel", "reason"),
		tokens:     counter("qtag_tokens_total", "Tokens that the agent reported. Cached ones are part of the input.", "channel", "kind"),
		deliveries: counter("qtag_answers_total", "Answers that were delivered, and parts of answers that were given up on.", "channel", "result"),
		wait:       histogram("qtag_queue_wait_seconds", "Time from a turn's arrival to its start.", .01, .05, .25, 1, 5, 15, 60, 300, 900, 3600),
		duration:   histogram("qtag_turn_duration_seconds", "Time from a turn's start to its end.", .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600),
		started:    map[channelbase.TurnID]time.Time{},
	}
}

// Attach implements [channelbase.Feature].
func (m *Metrics) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	// An alert on a rise needs the series to exist before its first failure.
	m.deliveries.WithLabelValues(channel.Name(), string(channelbase.DeliveryFailed))
	return channelbase.Hooks{Observe: m.observe}
}

func (m *Metrics) observe(e channelbase.Event) {
	channel := e.Room.Channel
	switch e.Kind {
	case channelbase.EventRefused:
		m.refusals.WithLabelValues(channel, string(e.Reason)).Inc()
	case channelbase.EventStarted:
		if m.start(e) {
			m.wait.WithLabelValues(channel).Observe(max(e.At.Sub(e.Turn.QueuedAt), 0).Seconds())
		}
	case channelbase.EventFinished:
		if began, ran := m.finish(e); ran {
			m.duration.WithLabelValues(channel).Observe(max(e.At.Sub(began), 0).Seconds())
		}
		if e.Outcome.State == channelbase.StateDeclined {
			m.refusals.WithLabelValues(channel, string(e.Reason)).Inc()
		}
		m.turns.WithLabelValues(channel, string(e.Turn.Origin), string(e.Outcome.State)).Inc()
	case channelbase.EventUsage:
		m.tokens.WithLabelValues(channel, "input").Add(float64(max(e.Usage.Input, 0)))
		m.tokens.WithLabelValues(channel, "output").Add(float64(max(e.Usage.Output, 0)))
		m.tokens.WithLabelValues(channel, "cached").Add(float64(max(e.Usage.Cached, 0)))
	case channelbase.EventDelivered:
		m.deliveries.WithLabelValues(channel, string(channelbase.DeliveryDone)).Inc()
	case channelbase.EventUndelivered:
		if e.Answer {
			m.deliveries.WithLabelValues(channel, string(channelbase.DeliveryFailed)).Inc()
		}
	default:
	}
}

// start notes when a turn began, and reports whether this is its first run.
func (m *Metrics) start(e channelbase.Event) (first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The end of a turn may be missed, or happen on another replica.
	const forgetAfter = 24 * time.Hour
	if e.At.Sub(m.sweptAt) > forgetAfter {
		for id, began := range m.started {
			if e.At.Sub(began) > forgetAfter {
				delete(m.started, id)
			}
		}
		m.sweptAt = e.At
	}
	if _, again := m.started[e.TurnID]; again {
		return false
	}
	m.started[e.TurnID] = e.At
	return true
}

func (m *Metrics) finish(e channelbase.Event) (began time.Time, ran bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	began, ran = m.started[e.TurnID]
	delete(m.started, e.TurnID)
	return began, ran
}
