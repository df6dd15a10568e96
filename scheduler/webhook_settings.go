package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"qtag/channelbase"
)

// Webhooks are a channel's webhook settings, in the shape that Qwen Code gives them.
type Webhooks struct {
	// Sources are keyed by the last part of their path.
	Sources map[string]WebhookSource `json:"sources,omitempty"`
}

// WebhookSource is one sender of webhooks.
type WebhookSource struct {
	// Secret is shared with the sender, and SecretEnv names an environment variable
	// that holds it. Set exactly one.
	Secret    string `json:"secret,omitempty"`
	SecretEnv string `json:"secretEnv,omitempty"`
	// Prompt tells the agent what to do with an event. By default it sums it up.
	Prompt string `json:"prompt,omitempty"`
	// Targets are the only chats that the source can reach, by the names it uses.
	Targets map[string]WebhookTarget `json:"targets"`
}

// WebhookTarget is a chat that a webhook may start a turn in.
type WebhookTarget struct {
	// ChatID is a chat's id or, for a direct chat that has never spoken, a user's.
	ChatID   channelbase.ChatID   `json:"chatId"`
	ThreadID channelbase.ThreadID `json:"threadId,omitempty"`
	// IsGroup is needed only until the chat has spoken.
	IsGroup *bool `json:"isGroup,omitempty"`
	// SenderID is what the turn is attributed to. It is a name, and carries no rights.
	SenderID string `json:"senderId,omitempty"`
}

// Validate says what is wrong, naming each field.
func (w Webhooks) Validate() error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(w.Sources)) {
		source := w.Sources[name]
		require := func(holds bool, field, problem string) {
			if !holds {
				problems = append(problems, fmt.Errorf("webhooks.sources.%s%s: %s", name, field, problem))
			}
		}
		require(strings.Trim(name, ". ") != "" && !strings.Contains(name, "/"), "", `a source needs a name with no "/"`)
		require((source.Secret == "") != (source.SecretEnv == ""), "", "set exactly one of secret and secretEnv")
		require(source.SecretEnv == "" || source.Secret != "" || source.secret() != "", ".secretEnv", "that variable is not set")
		require(source.Secret == "" || source.secret() != "", ".secret", "it is blank")
		require(len(source.Prompt) <= channelbase.MaxTextBytes/2, ".prompt", "it is too long")
		require(len(source.Targets) > 0, ".targets", "name at least one")
		for _, ref := range slices.Sorted(maps.Keys(source.Targets)) {
			require(strings.TrimSpace(string(source.Targets[ref].ChatID)) != "", ".targets."+ref+".chatId", "it is required")
		}
	}
	return errors.Join(problems...)
}

// Secrets lists the sources' secrets, for [channelbase.Config.Secrets].
func (w Webhooks) Secrets() []string {
	var secrets []string
	for _, source := range w.Sources {
		secrets = append(secrets, source.secret())
	}
	return secrets
}

// secret has no space around it, since a header could not carry that.
func (w WebhookSource) secret() string {
	if w.Secret != "" {
		return strings.TrimSpace(w.Secret)
	}
	return strings.TrimSpace(os.Getenv(strings.TrimPrefix(w.SecretEnv, "$")))
}

func (t WebhookTarget) chat() channelbase.Chat {
	switch {
	case t.IsGroup == nil:
		return channelbase.Chat{ID: t.ChatID}
	case *t.IsGroup:
		return channelbase.Chat{ID: t.ChatID, Kind: channelbase.ChatGroup}
	}
	return channelbase.Chat{ID: t.ChatID, Kind: channelbase.ChatDirect, Peer: channelbase.UserID(t.ChatID)}
}
