package toolserver

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"sync"

	"qtag/router"
)

// secrets signs each session's channel and route.
type secrets struct {
	key []byte

	mu sync.Mutex
	// sessions counts those that each route has begun, so that a new one's secret
	// ends the last one's. Routes are hashed, to keep an idle room to a few bytes.
	sessions map[uint64]uint32
}

func newSecrets() *secrets { return &secrets{key: []byte(rand.Text()), sessions: map[uint64]uint32{}} }

// issue returns the secret of a route's present session or, if fresh, of its next.
func (s *secrets) issue(channel string, route router.Key, fresh bool) string {
	claim := []byte(channel + "/" + string(route)) // a channel's name has no slash
	sum := sha256.Sum256(claim)
	id := binary.BigEndian.Uint64(sum[:])
	s.mu.Lock()
	if fresh {
		s.sessions[id]++
	}
	session := s.sessions[id]
	s.mu.Unlock()
	signer := hmac.New(sha256.New, s.key)
	signer.Write(binary.BigEndian.AppendUint32(sum[:], session))
	return base64.RawURLEncoding.EncodeToString(signer.Sum(claim))
}

func (s *secrets) verify(secret string) (channel string, route router.Key, ok bool) {
	signed, err := base64.RawURLEncoding.DecodeString(secret)
	if err != nil || len(signed) < sha256.Size {
		return "", "", false
	}
	channel, rest, _ := strings.Cut(string(signed[:len(signed)-sha256.Size]), "/")
	return channel, router.Key(rest), hmac.Equal([]byte(secret), []byte(s.issue(channel, router.Key(rest), false)))
}
