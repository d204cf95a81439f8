// Package admin is what operators do to a group: set it up, look at it, and mend it.
// The command line, the demo and the tests all go through it. It needs no running worker.
package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/store"
	"example.com/onceward/worker"
	"example.com/onceward/worker/internal/cluster"
)

// Admin acts on one group. It is safe for concurrent use.
type Admin struct {
	cfg      worker.Config
	spec     worker.Spec
	plan     worker.TopicPlan
	operator string
	// role is set only for a named operator, whose token was checked.
	role   Role
	pool   *pgxpool.Pool
	broker *lazyCluster
}

// InputError is a request that cannot be met as it was put, whatever the servers do.
type InputError string

func (e InputError) Error() string { return string(e) }

func inputErrorf(format string, args ...any) error { return InputError(fmt.Sprintf(format, args...)) }

// The kinds of refusal, for errors.Is. Each error says more in its own text.
var (
	ErrNotFound  = errors.New("not found")
	ErrChanged   = errors.New("it changed meanwhile")
	ErrForbidden = errors.New("not allowed")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refusef(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// Open checks the settings. Postgres and Kafka are each reached only once an action needs them.
// Actions are recorded under the name of the process's user; see As.
func Open(ctx context.Context, cfg worker.Config, spec worker.Spec) (*Admin, error) {
	if err := cfg.Validate(); err != nil {
		return nil, InputError(err.Error())
	}
	plan, err := worker.PlanTopics(cfg, spec)
	if err != nil {
		return nil, InputError(err.Error())
	}
	const connections = 4
	pool, err := store.Open(ctx, cfg.DatabaseURL, connections, nil)
	if err != nil {
		return nil, inputErrorf("ONCEWARD_DATABASE_URL: %v", err)
	}
	operator := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		operator = current.Username
	}
	return &Admin{cfg: cfg, spec: spec, plan: plan, operator: operator, pool: pool, broker: &lazyCluster{}}, nil
}

// As returns an Admin on the same connections that records actions under another name.
func (a *Admin) As(operator string) *Admin {
	named := *a
	named.operator, named.role = operator, ""
	return &named
}

// Close frees the connections. No action may be running.
func (a *Admin) Close() {
	a.pool.Close()
	if a.broker.client != nil {
		a.broker.client.Close()
	}
}

// lazyCluster puts off making the client, which starts to dial at once.
type lazyCluster struct {
	once   sync.Once
	client *cluster.Client
	err    error
}

func (a *Admin) cluster() (*cluster.Client, error) {
	a.broker.once.Do(func() { a.broker.client, a.broker.err = cluster.ConnectFor(a.cfg.Group, a.cfg.Kafka, a.cfg.Logger) })
	return a.broker.client, a.broker.err
}

// inTx waits for a lock as long as a worker's batch may hold it.
func (a *Admin) inTx(ctx context.Context, work func(*store.Queries) error) error {
	limits := store.Brief
	limits.Lock = 2*a.cfg.HandlerTimeout + 10*time.Second
	limits.Statement += limits.Lock
	return store.InTx(ctx, a.pool, limits, work)
}

var errUnbound = errors.New("the database is bound to no group; run `onceward setup`")

// group finds the group's row, in a database that is set up for it.
func (a *Admin) group(ctx context.Context) (store.Group, error) {
	if err := store.CheckSchema(ctx, a.pool, a.spec.Lines()...); err != nil {
		return store.Group{}, err
	}
	return a.findGroup(ctx, store.New(a.pool))
}

func (a *Admin) findGroup(ctx context.Context, q *store.Queries) (store.Group, error) {
	groups, err := q.ListGroups(ctx)
	if err != nil {
		return store.Group{}, err
	}
	for _, group := range groups {
		switch sameName, sameDomain := group.Name == a.cfg.Group, group.Domain == a.spec.Name; {
		case sameName && sameDomain:
			return group, nil
		case sameDomain:
			return store.Group{}, fmt.Errorf("the %s tables belong to group %q, and group %q would apply history to them again;"+
				" set ONCEWARD_GROUP to %[2]q or use another database", group.Domain, group.Name, a.cfg.Group)
		case sameName:
			return store.Group{}, fmt.Errorf("group %q belongs to the domain %s; choose another ONCEWARD_GROUP", group.Name, group.Domain)
		}
	}
	return store.Group{}, errUnbound
}
