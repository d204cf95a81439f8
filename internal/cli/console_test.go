package cli_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/onceward/internal/console"
	"example.com/onceward/internal/testenv"
)

func (s *site) startConsole() (console.Access, *background) {
	s.t.Helper()
	running := s.start("console", "--console-addr", "127.0.0.1:0", "--json")
	testenv.Eventually(s.t, "the console prints its address", func() bool { return strings.HasSuffix(running.stdout.String(), "\n") })
	return decodeLines[console.Access](s.t, running.stdout.String())[0], running
}

// browse follows redirects, and returns the last page and its address.
func (s *site) browse(method, address, token string, status int) (page, at string) {
	s.t.Helper()
	request := must(http.NewRequestWithContext(s.t.Context(), method, address, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	page = string(must(io.ReadAll(reply.Body)))
	if reply.StatusCode != status {
		s.t.Fatalf("%s %s: status %d, want %d\n%s", method, address, reply.StatusCode, status, page)
	}
	return page, reply.Request.URL.String()
}

func TestConsoleServesUntilInterrupted(t *testing.T) {
	s := newSite(t)
	s.fails(1, "onceward setup", "console", "--console-addr", "127.0.0.1:0")
	s.fails(2, "ONCEWARD_CONSOLE_URL", "console", "--console-addr", "127.0.0.1:0", "--console-url", "console.example")
	s.fails(2, "ONCEWARD_CONSOLE_ADDR", "console", "--console-addr", "9465")
	s.ok("setup", "--partitions", "1")

	access, running := s.startConsole()
	s.browse(http.MethodGet, access.URL, "", http.StatusUnauthorized)
	page, _ := s.browse(http.MethodGet, access.URL, access.Token, http.StatusOK)
	s.mentions(page, s.group, "on-call")
	s.fails(1, "port 0 picks a free one", "console", "--console-addr", strings.Trim(strings.TrimPrefix(access.URL, "http:"), "/"))
	if log := s.expect(running.interrupt(), 0, "").stderr; strings.Contains(log, access.Token) {
		t.Error("the token is in the log:", log)
	}
}

func TestConsoleActsForWhoeverSignsIn(t *testing.T) {
	s := siteWithLetters(t, 1)
	tokens := s.nameOperators()
	access, _ := s.startConsole()
	if access.Token != "" || access.ReadOnlyToken != "" {
		t.Errorf("it printed tokens for anyone: %+v", access)
	}
	s.browse(http.MethodPost, access.URL+"propose/replay", tokens["vic"], http.StatusForbidden)
	_, confirmation := s.browse(http.MethodPost, access.URL+"propose/replay", tokens["ben"], http.StatusOK)
	s.browse(http.MethodPost, confirmation, tokens["ben"], http.StatusOK)
	testenv.Eventually(t, "the run ends in the name of whoever began it", func() bool {
		return s.rows("SELECT operator FROM onceward_audit WHERE action IN ('replay', 'end-replay')") == "ben,ben"
	})
}
