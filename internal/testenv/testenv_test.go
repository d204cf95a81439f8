package testenv_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEachDatabaseIsEmptyAndDroppedAfterItsTest(t *testing.T) {
	t.Parallel()
	for range 2 {
		var url string
		t.Run("same table", func(t *testing.T) {
			url = testenv.Database(t)
			conn, err := pgx.Connect(t.Context(), url)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(t.Context())
			if _, err := conn.Exec(t.Context(), "CREATE TABLE notes ()"); err != nil {
				t.Fatal(err)
			}
		})
		if _, err := pgx.Connect(t.Context(), url); err == nil || !strings.Contains(err.Error(), "does not exist") {
			t.Errorf("connecting after the test: %v, want a missing database", err)
		}
	}
}

func TestBrokersPrefersTheVariable(t *testing.T) {
	t.Setenv("ONCEWARD_TEST_BROKERS", "")
	first, second := testenv.Brokers(t), testenv.Brokers(t)
	if first != second || !strings.HasPrefix(first, "127.0.0.1:") {
		t.Errorf("got %q then %q, want one loopback address", first, second)
	}
	own := testenv.OwnBroker(t).Addr()
	t.Setenv("ONCEWARD_TEST_BROKERS", own)
	if got := testenv.Brokers(t); got != own {
		t.Errorf("got %q, want %q", got, own)
	}
}

func TestName(t *testing.T) {
	t.Parallel()
	t.Run("ünsafe/chars.and_"+strings.Repeat("long", 80), func(t *testing.T) {
		first, second := testenv.Name(t), testenv.Name(t)
		if first == second || !regexp.MustCompile(`^testname-[a-z0-9-]{1,42}$`).MatchString(first) {
			t.Errorf("got %q and %q, want two different, short, safe names", first, second)
		}
	})
}

func TestEventuallyPollsUntilTrue(t *testing.T) {
	t.Parallel()
	calls := 0
	testenv.Eventually(t, "the third call", func() bool {
		calls++
		return calls == 3
	})
	if calls != 3 {
		t.Errorf("polled %d times, want 3", calls)
	}
}

func TestBuildCompilesOnce(t *testing.T) {
	t.Parallel()
	const pkg = "./internal/testenv/testdata/hello"
	program := testenv.Build(t, pkg)
	if again := testenv.Build(t, pkg); again != program {
		t.Errorf("built %s and then %s", program, again)
	}
	if output, err := exec.Command(program).Output(); err != nil || string(output) != "hello\n" {
		t.Errorf("the program printed %q, %v", output, err)
	}
}
