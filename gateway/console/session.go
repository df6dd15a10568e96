package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A session has two halves. Its cookie is out of scripts' reach, but a browser
// also sends it to every other port of the host. Its key, a signature of the
// cookie, is kept by the page, where no other origin can read it, and comes in a
// header, which no other origin can set. Nothing is stored here, so every
// replica honours a session, and a restart ends none.
const (
	cookieName  = "qtag_session"
	keyHeader   = "Qtag-Session-Key"
	sessionLife = 12 * time.Hour
)

func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.admits(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="qtag"`)
			refuse(w, http.StatusUnauthorized, `send the admin token as "Authorization: Bearer <token>"`)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && s.isToken(token) {
		return true
	}
	token := s.Token()
	for _, cookie := range r.CookiesNamed(cookieName) { // Another server on the host may have set one too.
		ends, _, _ := strings.Cut(cookie.Value, ".")
		until, _ := strconv.ParseInt(ends, 10, 64)
		if token != "" && same(r.Header.Get(keyHeader), sign(token, cookie.Value)) && s.Clock.Now().Unix() < until {
			return true
		}
	}
	return false
}

func (s *server) isToken(given string) bool {
	token := s.Token()
	return token != "" && same(strings.TrimSpace(given), token)
}

// same compares digests, so that the time taken tells neither content nor length.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

func sign(token, session string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("qtag session " + session))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *server) login(w http.ResponseWriter, r *http.Request) {
	var form struct {
		Token string `json:"token"`
	}
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 128<<10)).Decode(&form) != nil || !s.isToken(form.Token) {
		refuse(w, http.StatusUnauthorized, "that is not the admin token")
		return
	}
	session := strconv.FormatInt(s.Clock.Now().Add(sessionLife).Unix(), 10) + "." + rand.Text()
	setCookie(w, r, session, int(sessionLife.Seconds()))
	reply(w, http.StatusOK, map[string]string{"key": sign(strings.TrimSpace(form.Token), session)})
}

func logout(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	reply(w, http.StatusOK, struct{}{})
}

// setCookie gives no path, so the browser takes the prefix that the server is mounted under.
func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"), // A proxy may have ended the TLS.
	})
}
