package dingtalk

import "context"

// CheckCredentials asks DingTalk for an access token, and fails with
// [ErrCredentials] if it is refused. It opens no socket, so it takes no message
// away from another process that runs the same app.
func (a *Adapter) CheckCredentials(ctx context.Context) error {
	return a.api.tokens.Use(ctx, func(string) (bool, error) { return false, nil })
}
