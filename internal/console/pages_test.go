package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

// failing starts a worker and gives it n events that fail, e0 and up, each with a key of its own.
func failing(t *testing.T, n int) site {
	t.Helper()
	s := serve(rig.New(t, ledger()))
	s.Start()
	var events []event
	for i := range n {
		events = append(events, event{ID: fmt.Sprint("e", i), Key: fmt.Sprint("k", i), Amount: 100, Fail: testdomain.Permanent})
	}
	s.Send(events...)
	s.Await(admin.Counts{Dead: int64(n)})
	return s
}

func (r response) match(pattern string) string {
	r.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(r.body)
	if found == nil {
		r.t.Fatalf("%s is not in:\n%s", pattern, r.main())
	}
	return html.UnescapeString(found[1])
}

func TestEmptyStates(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger()))
	for path, text := range map[string]string{
		"/": "Nothing read yet", "/?period=7d": "No failures in the last 7d", "/causes": "No dead letters", "/letters": "No dead letters",
		"/letters?scope=retrying": "Nothing is being retried", "/letters?scope=closed": "No closed letters",
		"/letters?class=bug": "Clear the filter", "/causes?key=a": "Clear the filter", "/runs": "No replays yet",
		"/audit?action=discard": "No such entries", "/find": "Look up an event", "/find?q=e1": "No event has this id or key",
		"/verify": "The books are right",
	} {
		s.get(s.Token, path).is(http.StatusOK, text)
	}
}

func TestBadInputIsExplainedAndWidensNothing(t *testing.T) {
	t.Parallel()
	s := failing(t, 1)
	const unknown = "01890000-0000-7000-8000-000000000000"
	for _, path := range []string{"/letters/x", "/letters/" + unknown, "/runs/" + unknown, "/runs/" + unknown + "/report/csv", "/elsewhere"} {
		s.get(s.Token, path).is(http.StatusNotFound, "Not found")
	}
	s.get(s.Token, "/letters?since=teatime").is(http.StatusBadRequest, `value="teatime"`, `role="alert"`)
	s.get(s.Token, "/letters?after=x").is(http.StatusBadRequest, "is not an id")
	for _, path := range []string{"/find?q=", "/letters?error=", "/letters?key=", "/letters?type=", "/causes?topic=", "/audit?operator=", "/audit?action="} {
		if reply := s.get(s.Token, path+"%00%ff"); reply.status >= http.StatusInternalServerError {
			t.Errorf("%s: %s", path, reply.main())
		}
	}
	for _, query := range []string{"offset=x", "scope=all", "id=", "id=x", "sample=0", "key=%zz"} {
		s.post(s.Token, "/propose/discard?"+query).is(http.StatusBadRequest)
	}
	s.do(http.MethodPost, "/propose/discard", url.Values{"key": {"b"}}, "Authorization", "Bearer "+s.Token, "Content-Type", "text/plain").
		is(http.StatusUnsupportedMediaType)
	s.post(s.Token, "/propose/discard", "id", unknown).is(http.StatusConflict, "nothing was done")
}

func TestUntrustedTextStaysText(t *testing.T) {
	t.Parallel()
	const text = `"><img src=x></textarea>` + "\u202e\x1b[2J"
	s := serve(rig.New(t, ledger()))
	s.Start()
	dead := event{ID: "=1+1" + text, Key: text, Type: text, Amount: -1}
	s.Send(dead, event{ID: "held" + text, Key: text, Type: text})
	s.Await(admin.Counts{Dead: 1, Waiting: 1, Held: 1})
	letter := "/letters/" + s.Letters()[0].ID.String()
	dead.Amount = -2
	edited := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(dead.JSON()))
	edit := []string{"version", "0", "value", edited, "reason", text}

	s.post(s.Token, letter+"/edit", edit...).is(http.StatusSeeOther)
	run := s.post(s.Token, s.post(s.Token, "/propose/replay").location, "reason", text).is(http.StatusSeeOther).location
	s.Eventually("the run to end", func() bool { return strings.Contains(s.get(s.Token, run).body, "Left out") })
	replies := []response{s.post(s.Token, "/dry-run"), s.post(s.Token, letter+"/edit", append(edit, "preview", "")...)}
	for _, path := range []string{
		"/", "/causes", "/letters", "/letters?key=" + url.QueryEscape(text), "/find?q=" + url.QueryEscape(text),
		letter, letter + "/edit", "/runs", run, "/audit",
	} {
		replies = append(replies, s.get(s.Token, path))
	}
	for _, reply := range replies {
		reply.is(http.StatusOK, "&lt;img").lacks("<img src=x", "\u202e", "\x1b")
	}
	s.post(s.Token, "/export/csv").is(http.StatusOK, "=1+1").lacks(",=1+1", `,"=1+1`)
	s.get(s.Token, run+"/report/csv").is(http.StatusOK, "=1+1").lacks(",=1+1", `,"=1+1`)
}

func TestWhatWasConfirmedIsWhatIsDone(t *testing.T) {
	t.Parallel()
	s := failing(t, 3)
	confirm := s.post(s.Token, "/propose/discard").is(http.StatusSeeOther).location
	s.get(s.Token, confirm).is(http.StatusOK, "Discard 3 dead letters?")

	s.Discard(s.Letters()[0])
	s.Send(event{ID: "later", Key: "z", Amount: -1})
	s.Await(admin.Counts{Dead: 3, Discarded: 1})
	team := serve(s.Rig, named(t))
	team.post(approver, team.post(onCall, "/propose/discard").location, "reason", "not mine to confirm").is(http.StatusConflict)
	s.post(s.Token, confirm, "reason", " ").is(http.StatusBadRequest, "Discard 3 dead letters?", `role="alert"`)
	s.post(s.Token, confirm, "reason", "test orders").is(http.StatusConflict, "Discarded 2 dead letters", "1 letter had changed")
	s.post(s.Token, confirm, "reason", "test orders").is(http.StatusConflict, "has been used")
	s.Await(admin.Counts{Dead: 1, Discarded: 3})

	confirm = s.post(s.Token, "/propose/erase?key=k1").is(http.StatusSeeOther).location
	s.post(s.Token, confirm, "reason", "on request").is(http.StatusOK, "Erased 1 closed letter")
	s.get(s.Token, s.letterOf("e1")).is(http.StatusOK, "It has been erased")
	s.get(s.Token, s.letterOf("e2")).is(http.StatusOK, `id="payload"`)
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	s := failing(t, 60)
	first := s.get(s.Token, "/letters?class=permanent").is(http.StatusOK, ">e49<").lacks(">e50<")
	next := first.match(`rel="next" href="([^"]*class=permanent[^"]*)"`)
	s.get(s.Token, next).is(http.StatusOK, ">e50<", ">e59<", "First page").lacks(">e49<", "Next page")
	if lines := strings.Count(s.post(s.Token, "/export/json").is(http.StatusOK).body, "\n"); lines != 60 {
		t.Errorf("%d letters were exported", lines)
	}
}

func TestARunCanBeCancelled(t *testing.T) {
	t.Parallel()
	s := failing(t, 20)
	s.heal(testdomain.Permanent)
	confirm := s.post(s.Token, "/propose/replay").location
	for _, rate := range []string{"NaN", "0", "-1", "1e9", "fast"} {
		s.post(s.Token, confirm, "rate", rate).is(http.StatusBadRequest, "the rate must be", "Replay 20 dead letters?")
	}
	run := s.post(s.Token, confirm, "rate", "0.01").is(http.StatusSeeOther).location
	s.get(s.Token, run).is(http.StatusOK, "Cancel the run", `data-refresh="500"`)
	s.get(s.Token, run+"?report=true").is(http.StatusOK, "The books are right")
	s.post(s.Token, run+"/cancel").is(http.StatusSeeOther)
	s.get(s.Token, run).is(http.StatusOK, "The run was cancelled")
	s.post(s.Token, run+"/cancel").is(http.StatusConflict)
	s.get(s.Token, "/audit?action=cancel-replay").is(http.StatusOK, `href="`+run+`"`)
}

func TestARunThatFailsStopsUnlessToldToKeepGoing(t *testing.T) {
	t.Parallel()
	s := failing(t, 400)
	replay := func(fields ...string) response {
		run := s.post(s.Token, s.post(s.Token, "/propose/replay").location, fields...).is(http.StatusSeeOther).location
		s.Eventually("the run to end", func() bool { return strings.Contains(s.get(s.Token, run).body, "Left out") })
		return s.get(s.Token, run)
	}
	replay().is(http.StatusOK, "The run stopped itself").lacks("Cancel the run")
	replay("keep-going", "on").is(http.StatusOK, "400 failed again").lacks("The run stopped itself")
}

func TestRetryNow(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger(), rig.Schedule(time.Hour)))
	s.Start()
	s.Send(event{ID: "e1", Key: "a", Fail: testdomain.Transient})
	s.Await(admin.Counts{Waiting: 1})
	s.heal(testdomain.Transient)
	s.get(s.Token, s.letterOf("e1")).is(http.StatusOK, "Next try", "Retry now")
	propose := s.get(s.Token, "/letters?scope=retrying").is(http.StatusOK, "no exchange rate").match(`formaction="([^"]*)">Retry now`)
	s.post(s.Token, s.post(s.Token, propose).location).is(http.StatusOK, "Brought forward 1 waiting event")
	s.Await(admin.Counts{Applied: 1})
}

func TestTheEditorKeepsBytesAndDrafts(t *testing.T) {
	t.Parallel()
	s := serve(rig.New(t, ledger()))
	s.Start()
	s.Produce(&kgo.Record{Value: []byte("\x00\xff\r\n")})
	s.Await(admin.Counts{Dead: 1})
	letter := s.letterOf("")
	s.get(s.Token, letter).is(http.StatusOK, "binary", "00 ff 0d 0a")
	version := s.get(s.Token, letter+"/edit").is(http.StatusOK, `name="hex"`, "\n00 ff 0d 0a</textarea>").match(`name="version" value="(-?\d+)"`)
	save := func(value string, more ...string) response {
		return s.post(s.Token, letter+"/edit", slices.Concat([]string{"version", version, "value", value, "reason", "re-encoded"}, more)...)
	}

	save("0g", "hex", "").is(http.StatusBadRequest, "hexadecimal digits", "\n0g</textarea>")
	save("not\r\nJSON").is(http.StatusBadRequest, "Not saved", "\nnot\nJSON</textarea>", `value="re-encoded"`)
	const mended = "{\"id\":\"e1\",\r\n\"key\":\"a\"}"
	save(fmt.Sprintf("% x", mended), "hex", "").is(http.StatusSeeOther)
	save(`{"id":"e1","key":"b"}`).is(http.StatusConflict, "Not saved", "&#34;b&#34;}</textarea>")
	if got := rig.Column[[]byte](s.Rig, "SELECT edited_value FROM onceward_inbox")[0]; string(got) != mended {
		t.Errorf("the edit in force is %q", got)
	}
}
