package toolserver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"qtag/router"
)

// secrets is the key that signs each session's channel and route.
type secrets string

func (key secrets) issue(channel string, route router.Key) string {
	claim := []byte(channel + "/" + string(route)) // a channel's name has no slash
	signer := hmac.New(sha256.New, []byte(key))
	signer.Write(claim)
	return base64.RawURLEncoding.EncodeToString(signer.Sum(claim))
}

func (key secrets) verify(secret string) (channel string, route router.Key, ok bool) {
	signed, err := base64.RawURLEncoding.DecodeString(secret)
	if err != nil || len(signed) < sha256.Size {
		return "", "", false
	}
	channel, rest, _ := strings.Cut(string(signed[:len(signed)-sha256.Size]), "/")
	return channel, router.Key(rest), hmac.Equal([]byte(secret), []byte(key.issue(channel, router.Key(rest))))
}
