package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/onceward/internal/console"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

var wildcard = regexp.MustCompile(`\{\w+\}`)

// requestFor turns a route into a request that reaches it.
func requestFor(route string) (method, path string) {
	method, path, found := strings.Cut(strings.TrimSuffix(route, "{$}"), " ")
	if !found {
		return http.MethodGet, "/elsewhere"
	}
	return method, wildcard.ReplaceAllString(path, "replay")
}

func (s site) signIn(token, next string) (cookie string, reply response) {
	s.T.Helper()
	reply = s.do(http.MethodPost, "/sign-in", url.Values{"token": {token}, "next": {next}}).is(http.StatusSeeOther)
	cookie, _, _ = strings.Cut(reply.header.Get("Set-Cookie"), ";")
	return cookie, reply
}

func TestEveryRouteNeedsACredential(t *testing.T) {
	t.Parallel()
	r := rig.New(t, ledger())
	s, withNames := serve(r), serve(r, named(t))
	for _, route := range slices.Concat(console.ViewingRoutes, console.ActingRoutes) {
		method, path := requestFor(route)
		s.do(method, path, nil).is(http.StatusUnauthorized).lacks(r.Config.Group, s.Token)
		for _, wrong := range []string{"", s.Token[1:], s.Token + "A", onCall} {
			s.do(method, path, nil, "Authorization", "Bearer "+wrong).is(http.StatusUnauthorized)
		}
	}
	s.get(s.Token, "/").is(http.StatusOK, r.Config.Group)
	s.do(http.MethodGet, "/assets/console.css", nil).is(http.StatusOK)

	if withNames.Token != "" || withNames.ReadOnlyToken != "" {
		t.Errorf("named operators, and yet tokens for anyone: %+v", withNames.Access)
	}
	withNames.get(s.Token, "/").is(http.StatusUnauthorized)
	withNames.get(onCall, "/").is(http.StatusOK, "on-call")
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger()))
	s.do(http.MethodPost, "/sign-in", url.Values{"token": {"mistyped"}}).is(http.StatusUnauthorized, "not valid").lacks("mistyped")

	cookie, reply := s.signIn(" "+s.Token+"\n", "/letters?class=bug")
	set := reply.header.Get("Set-Cookie")
	if reply.location != "/letters?class=bug" || !strings.Contains(set, "HttpOnly; SameSite=Lax") || strings.Contains(set, s.Token) {
		t.Errorf("sent to %s with %s", reply.location, set)
	}
	s.do(http.MethodGet, "/", nil, "Cookie", cookie).is(http.StatusOK)
	s.do(http.MethodPost, "/sign-out", nil, "Cookie", cookie).is(http.StatusSeeOther)
	s.do(http.MethodGet, "/", nil, "Cookie", cookie).is(http.StatusUnauthorized)

	for _, next := range []string{"", "https://other.example/", "//other.example", `/\other.example`, "/\t/other.example"} {
		if _, reply := s.signIn(s.Token, next); reply.location != "/" {
			t.Errorf("next=%q leads to %s", next, reply.location)
		}
	}
	if log := s.Log.String(); strings.Contains(log, s.Token) || strings.Contains(log, "mistyped") {
		t.Errorf("a token is in the log:\n%s", log)
	}
}

func TestReadOnlyRoleSeesAllAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, ledger())
	s, withNames := serve(r), serve(r, named(t))
	r.Start()
	s.Send(event{ID: "e1", Key: "a", Fail: testdomain.Permanent})
	r.Await(admin.Counts{Dead: 1})
	for token, s := range map[string]site{s.ReadOnlyToken: s, auditor: withNames} {
		for _, path := range []string{"/", "/causes", "/letters", s.letterOf("e1")} {
			s.get(token, path).is(http.StatusOK, "has no settlement account", "read-only").lacks("/propose/", ">Dry run<", "/edit")
		}
		for _, route := range console.ActingRoutes {
			method, path := requestFor(route)
			s.do(method, path, nil, "Authorization", "Bearer "+token).is(http.StatusForbidden, "read-only")
		}
	}
	r.Await(admin.Counts{Dead: 1})
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger()))
	cookie, _ := s.signIn(s.Token, "/")
	for _, c := range []struct {
		method, path string
		headers      []string
		want         int
	}{
		{"POST", "/export/csv", []string{"Sec-Fetch-Site", "same-origin", "Origin", s.base}, 200},
		{"POST", "/export/csv", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 403},
		{"POST", "/export/csv", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"}, 403},
		{"POST", "/export/csv", []string{"Origin", "http://127.0.0.1:1"}, 403},
		{"POST", "/sign-in", []string{"Origin", "null"}, 403},
		{"GET", "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}, 403},
		{"GET", "/", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "empty"}, 403},
		{"GET", "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{"GET", "/", []string{"Host", "other.example"}, 421},
		{"GET", "/", []string{"Host", "localhost.other.example"}, 421},
		{"GET", "/", []string{"Host", "192.0.2.1:9465"}, 421},
		{"GET", "/", []string{"Host", "LocalHost:8080"}, 200},
		{"GET", "/", []string{"Host", "[::1]:9465"}, 200},
	} {
		reply := s.do(c.method, c.path, nil, append(c.headers, "Cookie", cookie)...)
		policy := reply.header.Get("Content-Security-Policy")
		if reply.status != c.want || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%+v: status %d, policy %q", c, reply.status, policy)
		}
	}
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger()), func(o *console.Options) { o.PublicURL = "https://Console.example/" })
	s.do(http.MethodGet, "/", nil, "Host", "console.example").is(http.StatusUnauthorized)
	s.do(http.MethodGet, "/", nil, "Host", "other.example").is(http.StatusMisdirectedRequest)
	if _, reply := s.signIn(s.Token, "/"); !strings.Contains(reply.header.Get("Set-Cookie"), "; Secure") {
		t.Error("the cookie may travel without TLS:", reply.header.Get("Set-Cookie"))
	}
	for _, wrong := range []string{"console.example", "ftp://console.example", "https://console.example/under"} {
		if _, err := console.Listen("127.0.0.1:0", console.Options{PublicURL: wrong}); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
