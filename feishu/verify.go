package feishu

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// maxEventAge covers Feishu's last retry, which comes after seven hours. An
	// older event is a replay, and may have outlived the record of its first coming.
	maxEventAge = 8 * time.Hour
	// maxChallenge bounds what is decrypted without a signature.
	maxChallenge = 1 << 10
)

// verify returns what a webhook request holds: an event, or the challenge with
// which Feishu checks the address.
func (a *Adapter) verify(header http.Header, body []byte) (e event, challenge string, err error) {
	token, key := a.config.VerificationToken, a.config.EncryptKey
	if token == "" && key == "" {
		return event{}, "", errors.New("neither a verification token nor an encrypt key is set")
	}
	timestamp := header.Get("X-Lark-Request-Timestamp")
	signed := key == "" || equal(header.Get("X-Lark-Signature"), signature(timestamp, header.Get("X-Lark-Request-Nonce"), key, body))
	errUnsigned := errors.New("the signature is wrong; check the encrypt key")
	payload := string(body)
	switch encrypted := gjson.Get(payload, "encrypt").Str; {
	case !signed && len(body) > maxChallenge:
		return event{}, "", errUnsigned
	case key != "":
		if payload, err = decrypt(key, encrypted); err != nil {
			return event{}, "", err
		}
	case encrypted != "":
		return event{}, "", errors.New("it is encrypted, and no encrypt key is set")
	}
	if e, err = parseEvent(payload); err != nil {
		return event{}, "", errors.New("it is not a JSON object") // The cause could quote what was decrypted.
	}

	given := e.header.Get("token").Str
	if !e.header.Exists() {
		given = gjson.Get(payload, "token").Str
		if gjson.Get(payload, "type").Str == "url_verification" {
			challenge = gjson.Get(payload, "challenge").Str
		}
	}
	switch {
	case token != "" && !equal(given, token):
		return event{}, "", errors.New("the verification token is wrong")
	case challenge != "": // Feishu does not sign it.
		return event{}, challenge, nil
	case !signed:
		return event{}, "", errUnsigned
	case a.stale(timestamp) || a.stale(e.header.Get("create_time").String()):
		return event{}, "", errors.New("it is over eight hours old, so it is a replay, or this machine's clock is wrong")
	}
	return e, "", nil
}

func (a *Adapter) stale(timestamp string) bool {
	at := timeOf(timestamp)
	return !at.IsZero() && a.config.Clock.Since(at) > maxEventAge
}

func equal(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// signature is a plain hash, not an HMAC, because Feishu defines it so.
func signature(timestamp, nonce, key string, body []byte) string {
	hash := sha256.New()
	hash.Write([]byte(timestamp + nonce + key))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil))
}

// decrypt undoes AES-256-CBC, whose first block is the IV, and PKCS#7 padding.
func decrypt(key, encoded string) (string, error) {
	errCipher := errors.New("it is not encrypted with the encrypt key")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) < 2*aes.BlockSize || len(data)%aes.BlockSize != 0 {
		return "", errCipher
	}
	digest := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(digest[:]) // The size is right.
	plain := data[aes.BlockSize:]
	cipher.NewCBCDecrypter(block, data[:aes.BlockSize]).CryptBlocks(plain, plain)
	padding := plain[len(plain)-1:]
	size := int(padding[0])
	if size == 0 || size > aes.BlockSize || !bytes.HasSuffix(plain, bytes.Repeat(padding, size)) {
		return "", errCipher
	}
	return string(plain[:len(plain)-size]), nil
}
