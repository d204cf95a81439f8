package console_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/onceward/internal/console"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type event = testdomain.Event

// ledger is testdomain with a currency, and errors as varied as real ones. A negative amount always fails.
func ledger() worker.Service {
	domain := testdomain.New(testdomain.Each)
	decode := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (worker.Event[event], error) {
		e, err := decode(ctx, record)
		if err == nil {
			e.Currency = "EUR"
		}
		return e, err
	}
	domain.Apply = worker.Each(func(ctx context.Context, tx *worker.Tx, e *worker.Event[event]) error {
		p := e.Payload
		var healed bool
		if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM healed WHERE event_id = $1)", p.Fail).Scan(&healed); err != nil {
			return err
		}
		switch {
		case p.Amount < 0:
			return worker.Permanent(fmt.Errorf("the amount of %s is negative", p.ID))
		case healed:
		case p.Fail == testdomain.Permanent:
			return worker.Permanent(fmt.Errorf("merchant %d has no settlement account", 4000+p.Seq))
		case p.Fail == testdomain.Transient:
			return errors.New("no exchange rate has been loaded for today")
		case p.Fail == testdomain.Panic:
			panic("assignment to entry in nil map")
		}
		_, err := tx.Exec(ctx, "INSERT INTO effects (event_id, key, seq, amount) VALUES ($1, $2, $3, $4)", p.ID, p.Key, p.Seq, p.Amount)
		return err
	})
	return domain
}

// The named operators' tokens.
const (
	onCall   = "token-of-the-on-call-engineer-0123456789"
	approver = "token-of-the-approver-0123456789abcdefgh"
	auditor  = "token-of-the-auditor-0123456789abcdefghi"
)

func named(t *testing.T) func(*console.Options) {
	t.Helper()
	operators, err := admin.ParseOperators(strings.NewReader(
		"on-call operator " + onCall + "\napprover operator " + approver + "\nauditor viewer " + auditor))
	if err != nil {
		t.Fatal(err)
	}
	return func(o *console.Options) { o.Operators = operators }
}

// site is a console on a group of its own.
type site struct {
	*rig.Rig
	console.Access
	// base is the address that it listens on, with no final slash.
	base string
}

func serve(r *rig.Rig, changes ...func(*console.Options)) site {
	r.T.Helper()
	options := console.Options{Admin: r.Admin, Service: r.Service, Group: r.Config.Group, Logger: r.Config.Logger}
	for _, change := range changes {
		change(&options)
	}
	c, err := console.Listen("127.0.0.1:0", options)
	r.Must(err)
	served := make(chan error)
	go func() { served <- c.Serve(r.T.Context()) }()
	r.T.Cleanup(func() { r.Must(<-served) })
	return site{r, c.Access(), "http://" + c.Addr().String()}
}

// heal mends the cause of every failure of a kind.
func (s site) heal(kind testdomain.Failure) { s.Exec(testdomain.HealSQL, string(kind)) }

func (s site) letterOf(eventID string) string {
	return "/letters/" + rig.Column[string](s.Rig, "SELECT id::text FROM onceward_inbox WHERE event_id = $1", eventID)[0]
}

type response struct {
	t        testing.TB
	status   int
	header   http.Header
	body     string
	location string
}

// do follows no redirect. headers are pairs of name and value.
func (s site) do(method, path string, form url.Values, headers ...string) response {
	s.T.Helper()
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.base+path, strings.NewReader(form.Encode()))
	s.Must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	request.Close = true
	reply, err := http.DefaultTransport.RoundTrip(request)
	s.Must(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	s.Must(err)
	return response{s.T, reply.StatusCode, reply.Header, string(body), reply.Header.Get("Location")}
}

func (s site) get(token, path string) response {
	s.T.Helper()
	return s.do(http.MethodGet, path, nil, "Authorization", "Bearer "+token)
}

// post takes the form as pairs of name and value.
func (s site) post(token, path string, fields ...string) response {
	s.T.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return s.do(http.MethodPost, path, form, "Authorization", "Bearer "+token)
}

func (r response) is(status int, texts ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status %d, want %d:\n%s", r.status, status, r.main())
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Fatalf("%q is not in:\n%s", text, r.main())
		}
	}
	return r
}

func (r response) lacks(texts ...string) response {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			r.t.Fatalf("%q is in:\n%s", text, r.main())
		}
	}
	return r
}

func (r response) main() string { return r.body[max(strings.Index(r.body, "<main"), 0):] }
