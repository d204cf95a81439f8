package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/onceward/worker/admin"
)

const (
	maxSessions     = 1000
	sessionLifetime = 12 * time.Hour
)

// visitor is who has signed in, with the Admin that acts in their name.
type visitor struct {
	admin.Operator
	admin *admin.Admin
}

// MayAct is false for the read-only role.
func (v visitor) MayAct() bool { return v.Role == admin.RoleOperator }

func (c *Console) identify(token string) (visitor, bool) {
	token = strings.TrimSpace(token)
	is := func(want string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1 }
	switch {
	case c.Operators != nil:
		if operator, known := c.Operators.Identify(token); known {
			return visitor{operator, c.Admin.For(operator)}, true
		}
	case is(c.operatorToken):
		return visitor{admin.Operator{Name: c.Admin.Operator(), Role: admin.RoleOperator}, c.Admin}, true
	case is(c.viewerToken):
		guest := admin.Operator{Name: "guest", Role: admin.RoleViewer}
		return visitor{guest, c.Admin.For(guest)}, true
	}
	return visitor{}, false
}

// cookieName has the port in it, since browsers share cookies among the ports of a host.
func (c *Console) cookieName() string { return "onceward_" + strconv.Itoa(c.Addr().Port) }

// setSession's cookie is Lax so that a link in an alert opens signed in. No GET changes anything.
func (r *request) setSession(id string, seconds int) {
	http.SetCookie(r.w, &http.Cookie{
		Name: r.console.cookieName(), Value: id, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.console.behindTLS(),
	})
}

func (r *request) session() string {
	cookie, err := r.Cookie(r.console.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

func signedIn(next handler) handler {
	return func(r *request) error {
		var known bool
		if token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); given {
			r.visitor, known = r.console.identify(token)
		} else {
			r.visitor, known = r.console.sessions.get(r.session())
		}
		switch {
		case known:
			return next(r)
		case r.Method == http.MethodGet:
			return r.askForToken(r.URL.RequestURI(), "")
		default:
			return r.askForToken("/", "You are not signed in, so nothing was done.")
		}
	}
}

func operatorsOnly(next handler) handler {
	return func(r *request) error {
		if !r.MayAct() {
			return refusal{http.StatusForbidden, "Your token is read-only, so nothing was done."}
		}
		return next(r)
	}
}

func (r *request) askForToken(next, problem string) error {
	r.w.Header().Set("WWW-Authenticate", `Bearer realm="onceward"`)
	return r.render(http.StatusUnauthorized, "sign-in", struct {
		Next, Problem string
		Named         bool
	}{next, problem, r.console.Operators != nil})
}

func (r *request) signIn() error {
	next := ownPath(r.PostFormValue("next"))
	who, known := r.console.identify(r.PostFormValue("token"))
	if !known {
		r.console.Logger.Warn("the console refused a token", "from", r.RemoteAddr)
		return r.askForToken(next, "That token is not valid here.")
	}
	r.console.sessions.take(r.session())
	r.setSession(r.console.sessions.put(who), int(sessionLifetime.Seconds()))
	return r.redirect(next)
}

func (r *request) signOut() error {
	r.console.sessions.take(r.session())
	r.setSession("", -1)
	return r.redirect("/")
}

// ownPath keeps signing in from leading to another site. Browsers read a backslash as a slash.
func ownPath(target string) string {
	if _, err := url.Parse(target); err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}
