// Package console serves the web console. It reads requests, calls package admin and renders the results:
// no rule of recovery is decided here.
package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// Options say what a console shows and who may see it.
type Options struct {
	Admin   *admin.Admin
	Service worker.Service
	Group   string
	// Operators may sign in with their tokens. If it is nil, the console makes tokens of its own.
	Operators *admin.Operators
	// PublicURL is where a proxy serves the console, or empty.
	PublicURL string
	Logger    *slog.Logger
}

// Console is a console that listens.
type Console struct {
	Options
	listener *net.TCPListener
	public   *url.URL
	// operatorToken and viewerToken count only where there are no named operators.
	operatorToken, viewerToken string
	sessions                   *shelf[visitor]
	proposals                  *shelf[proposal]
}

// Listen binds the address. Call Serve next.
func Listen(addr string, options Options) (*Console, error) {
	c := &Console{
		Options: options, operatorToken: rand.Text(), viewerToken: rand.Text(),
		sessions: newShelf[visitor](maxSessions, sessionLifetime), proposals: newShelf[proposal](maxProposals, proposalLifetime),
	}
	if options.PublicURL != "" {
		public, err := url.Parse(options.PublicURL)
		if err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Hostname() == "" || len(public.Path) > 1 || public.User != nil {
			return nil, admin.InputError("ONCEWARD_CONSOLE_URL: expected a scheme and a host with no path, such as https://console.example.com")
		}
		c.public = &url.URL{Scheme: public.Scheme, Host: public.Host}
	}
	local, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, admin.InputError("ONCEWARD_CONSOLE_ADDR: expected host:port, such as 127.0.0.1:9465")
	}
	if c.listener, err = net.ListenTCP("tcp", local); err != nil {
		return nil, fmt.Errorf("ONCEWARD_CONSOLE_ADDR: %w; port 0 picks a free one", err)
	}
	return c, nil
}

// Addr is the address that was bound.
func (c *Console) Addr() *net.TCPAddr {
	addr, _ := c.listener.Addr().(*net.TCPAddr)
	return addr
}

func (c *Console) behindTLS() bool { return c.public != nil && c.public.Scheme == "https" }

// Access is how to reach a console. The tokens are empty where operators have their own.
type Access struct {
	URL           string `json:"url"`
	Token         string `json:"token,omitempty"`
	ReadOnlyToken string `json:"read_only_token,omitempty"`
}

// Access says where the console is and what signs in to it.
func (c *Console) Access() Access {
	access := Access{URL: "http://" + c.Addr().String() + "/"}
	if c.public != nil {
		access.URL = c.public.String() + "/"
	} else if c.Addr().IP.IsUnspecified() {
		access.URL = "http://localhost:" + strconv.Itoa(c.Addr().Port) + "/"
	}
	if c.Operators == nil {
		access.Token, access.ReadOnlyToken = c.operatorToken, c.viewerToken
	}
	return access
}

// Print writes the links to open. Each signs its holder in.
func (a Access) Print(w io.Writer) {
	if a.Token == "" {
		fmt.Fprintf(w, "Console:    %s\nSign in with your own token.\n", a.URL)
		return
	}
	fmt.Fprintf(w, "Console:    %s#token=%s\nRead-only:  %[1]s#token=%[3]s\n", a.URL, a.Token, a.ReadOnlyToken)
}

// Close frees the address, which Serve also does when it returns.
func (c *Console) Close() { c.listener.Close() }

// Serve answers requests and keeps the replay runs going until the context ends.
// Requests that are under way then get a moment to finish.
func (c *Console) Serve(ctx context.Context) error {
	var driver sync.WaitGroup
	defer driver.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	driver.Go(func() { c.Admin.Drive(ctx) })

	if !c.Addr().IP.IsLoopback() && !c.behindTLS() {
		c.Logger.Warn("the console is reachable from other machines without TLS; put an HTTPS proxy in front and set ONCEWARD_CONSOLE_URL")
	}
	// There is no limit on writing: an export or a dry run takes as long as its size demands.
	server := &http.Server{
		Handler: c.guard(c.routes()), ErrorLog: slog.NewLogLogger(c.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(c.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// viewing is what every role may do, and acting what only operators may.
var (
	viewing = map[string]handler{
		"GET /{$}":                       (*request).overview,
		"GET /causes":                    (*request).causes,
		"GET /letters":                   (*request).letters,
		"GET /letters/{id}":              (*request).letter,
		"GET /find":                      (*request).find,
		"GET /runs":                      (*request).runs,
		"GET /runs/{id}":                 (*request).run,
		"GET /runs/{id}/report/{format}": (*request).downloadReport,
		"GET /verify":                    (*request).verify,
		"GET /audit":                     (*request).audit,
		"POST /export/{format}":          (*request).export,
		"POST /sign-out":                 (*request).signOut,
		"/":                              (*request).noSuchPage,
	}
	acting = map[string]handler{
		"GET /letters/{id}/edit":                    (*request).editor,
		"POST /letters/{id}/edit":                   (*request).edit,
		"POST /letters/{id}/edits/{edit}/{verdict}": (*request).review,
		"POST /dry-run":                             (*request).dryRun,
		"POST /propose/{action}":                    (*request).propose,
		"GET /confirm/{proposal}":                   (*request).confirmation,
		"POST /confirm/{proposal}":                  (*request).carryOut,
		"POST /runs/{id}/cancel":                    (*request).cancelRun,
	}
)

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
	})
	mux.Handle("POST /sign-in", c.handle((*request).signIn))
	for pattern, h := range viewing {
		mux.Handle(pattern, c.handle(signedIn(h)))
	}
	for pattern, h := range acting {
		mux.Handle(pattern, c.handle(signedIn(operatorsOnly(h))))
	}
	return mux
}
