package acp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
	"qtag/channelbase"
)

// modeNames lists what agents call a mode, the closest first, as by fold.
func modeNames(mode channelbase.ApprovalMode) []string {
	switch mode {
	case channelbase.ModeAsk:
		return []string{"default", "manual", "approve", "alwaysask", "ask", "untrusted", "readonly"}
	case channelbase.ModePlan:
		return []string{"plan", "architect", "readonly"}
	case channelbase.ModeAutoEdit:
		return []string{"autoedit", "acceptedits"}
	case channelbase.ModeAuto:
		return []string{"auto", "smartapprove"}
	case channelbase.ModeYolo:
		return []string{"yolo", "bypasspermissions", "fullaccess", "agentfullaccess"}
	}
	return nil
}

func fold(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(id[strings.LastIndexByte(id, '#')+1:])) // some ids are URLs
}

// own copies a string out of a message that is not kept.
func own(value gjson.Result) string { return strings.Clone(value.Str) }

// selector is a setting of a session: its mode or its model.
type selector struct {
	offered bool
	// option is the id of the config option that sets it, if it has no method of its own.
	option  string
	current string
	values  []string // of modes only
}

// observe reads modes and models from a response or an update.
func (s *session) observe(state gjson.Result) {
	if listed := state.Get("modes.availableModes.#.id").Array(); len(listed) > 0 {
		s.modes = selector{offered: true, current: own(state.Get("modes.currentModeId"))}
		for _, id := range listed {
			s.modes.values = append(s.modes.values, own(id))
		}
	}
	if mode := cmp.Or(own(state.Get("currentModeId")), own(state.Get("modeId"))); mode != "" {
		s.modes.current = mode
	}
	if model := state.Get("models.currentModelId"); model.Exists() {
		s.models = selector{offered: true, current: own(model)}
	}
	for _, option := range state.Get("configOptions").Array() {
		found := selector{offered: true, option: own(option.Get("id")), current: own(option.Get("currentValue"))}
		switch category := cmp.Or(option.Get("category").Str, found.option); {
		case category == "model":
			s.models = found
		case category == "mode" && s.modes.offered && s.modes.option == "":
			s.modes.current = found.current
		case category == "mode":
			for _, value := range option.Get("[options.#.value,options.#.options.#.value].@flatten:{\"deep\":true}").Array() {
				found.values = append(found.values, own(value))
			}
			s.modes = found
		}
	}
}

// setMode asks for the mode unless the agent has confirmed it since the session
// was opened, and has not left it since.
func (s *session) setMode(ctx context.Context, mode channelbase.ApprovalMode) error {
	mode = cmp.Or(mode, channelbase.ModeAsk)
	s.agent.mu.Lock()
	modes, settled := s.modes, s.mode == mode && s.modeID == s.modes.current
	s.agent.mu.Unlock()
	if settled {
		return nil
	}
	id, err := s.modeFor(mode, modes)
	if err != nil {
		return err
	}
	s.agent.mu.Lock()
	s.mode = "" // if the call is cut short, either may hold
	s.agent.mu.Unlock()
	// An agent may list its modes for new sessions only, so it is asked regardless.
	err = s.choose(ctx, modes, "session/set_mode", "modeId", id)
	if !modes.offered && mode != channelbase.ModePlan && (err == nil || jsonrpc.Code(err) != 0) {
		s.agent.bridge.warnOnce("the agent lists no approval modes, so it alone decides when to ask before using a tool")
	} else if err != nil {
		return fmt.Errorf("putting the agent in mode %q: %w", mode, err)
	}
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	s.mode, s.modeID, s.modes.current = mode, id, id
	return nil
}

func (s *session) modeFor(mode channelbase.ApprovalMode, modes selector) (string, error) {
	if id := s.agent.bridge.cfg.Modes[mode]; id != "" {
		return id, nil
	}
	if !modes.offered && mode != channelbase.ModePlan {
		return string(mode), nil
	}
	for _, name := range modeNames(mode) {
		if i := slices.IndexFunc(modes.values, func(id string) bool { return fold(id) == name }); i >= 0 {
			return modes.values[i], nil
		}
	}
	return "", fmt.Errorf("%w: none of its modes %q is known to mean %q", channelbase.ErrAgentUnusable, modes.values, mode)
}

// setModel is for other agents: Qwen Code has the model in its settings, and
// would write one that is set here into the user's.
func (s *session) setModel(ctx context.Context) error {
	b := s.agent.bridge
	s.agent.mu.Lock()
	models := s.models
	s.agent.mu.Unlock()
	if b.cfg.Model == "" || b.cfg.Model == models.current || s.agent.qwen {
		return nil
	}
	if !models.offered {
		b.warnOnce("the agent offers no choice of model, so it uses its own")
		return nil
	}
	err := s.choose(ctx, models, "session/set_model", "modelId", b.cfg.Model)
	if jsonrpc.Code(err) != 0 {
		return fmt.Errorf("%w: choosing the model %q: %w", channelbase.ErrAgentUnusable, b.cfg.Model, err)
	}
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	s.models.current = b.cfg.Model
	return err
}

func (s *session) choose(ctx context.Context, setting selector, method, field, value string) error {
	params := object{"sessionId": s.wireID, field: value}
	if setting.option != "" {
		method, params = "session/set_config_option", object{"sessionId": s.wireID, "configId": setting.option, "value": value}
	}
	_, err := s.agent.call(ctx, method, params)
	return err
}
