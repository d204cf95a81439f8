package settlement

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/domain/settlement/bank"
	"example.com/onceward/worker"
)

const payoutRows = "SELECT payout_id, amount, status FROM payouts ORDER BY 1"

func requested(id, payoutID string, amount int64) string {
	return fmt.Sprintf(`{"event_id":%q,"type":"payout.requested","payout_id":%q,"merchant_id":"m1","amount":%d,"currency":"EUR"}`, id, payoutID, amount)
}

func setPayoutURL(domain worker.Domain[Movement], url string) {
	i := slices.IndexFunc(domain.Settings, func(s worker.Setting) bool { return s.Name == "payout-url" })
	*domain.Settings[i].Value = url
}

// openPayingShop has a bank that gives a payout's calls the statuses listed for it, and then 200.
func openPayingShop(t *testing.T, statuses map[string][]int) (*shop, *bank.Bank) {
	b := &bank.Bank{Decide: func(request bank.Request, reply http.Header) int {
		reply.Set("Location", "/elsewhere")
		if script := statuses[request.PayoutID]; request.Attempt <= len(script) {
			return script[request.Attempt-1]
		}
		return http.StatusOK
	}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	return openShop(t, func(s *shop) {
		setPayoutURL(s.domain, server.URL)
		s.config.Retry.Schedule = slices.Repeat([]time.Duration{100 * time.Millisecond}, 900)
	}), b
}

func TestEachAnswerOfThePartnerIsBooked(t *testing.T) {
	s, b := openPayingShop(t, map[string][]int{
		"a-paid":            {201},
		"b-refused":         {402},
		"c-limited-refused": {429, 422},
		"d-lost-paid":       {bank.LoseReply},
		"e-lost-refused":    {bank.LoseReply, 402},
		"f-redirected":      {307},
		"g-unauthorized":    {401},
	})
	s.send(paid("e0", 1, 1000))
	for i, id := range []string{"a-paid", "b-refused", "c-limited-refused", "d-lost-paid", "e-lost-refused", "f-redirected", "g-unauthorized"} {
		s.send(requested("request-"+id, id, 1<<i))
	}
	s.await("SELECT aggregate_id, state::text FROM onceward_inbox ORDER BY 1", "e-lost-refused dead", "f-redirected dead", "g-unauthorized dead")
	s.expect(payoutRows, "a-paid 1 paid", "b-refused 2 failed", "c-limited-refused 4 failed", "d-lost-paid 8 paid",
		"e-lost-refused 16 pending", "f-redirected 32 pending", "g-unauthorized 64 pending")
	s.expect(balances, fmt.Sprint("m1 EUR ", 1000-1-8-16-32-64))
	if faults := s.faults(s.db); len(faults) > 0 {
		t.Error(faults)
	}
	if calls, paid := len(b.Requests()), b.Paid(); calls != 10 || paid != 1+8+16 {
		t.Errorf("the bank got %d calls and paid %d", calls, paid)
	}

	_, err := s.db.Exec(t.Context(), "UPDATE payouts SET status = 'failed' WHERE payout_id = 'a-paid'")
	s.must(err)
	if faults := s.faults(s.db); len(faults) != 1 || !strings.Contains(faults[0], "a-paid") {
		t.Errorf("a failed payout that kept its money gave the faults %q", faults)
	}
}

func TestPayoutWaitsForItsBalanceAndIsMadeOnce(t *testing.T) {
	s, b := openPayingShop(t, nil)
	s.send(paid("e1", 1, 100), requested("e2", "x", 60), requested("e3", "y", 60), requested("e4", "x", 60), requested("e5", "x", 61))
	s.await(payoutRows, "x 60 paid")
	s.await(failures, `e5 permanent payout "x" was recorded with another merchant_id, amount or currency`)
	s.expect("SELECT error_type FROM onceward_inbox WHERE event_id = 'e3'", "not yet")

	s.send(paid("e6", 2, 20))
	s.await(payoutRows, "x 60 paid", "y 60 paid")
	s.expect(ledger, "e1 o1 m1 EUR 100", "e2 x m1 EUR -60", "e6 o2 m1 EUR 20", "e3 y m1 EUR -60")
	if calls := b.Requests(); len(calls) != 2 || calls[0].MerchantID != "m1" || calls[0].Currency != "EUR" || b.Paid() != 120 {
		t.Errorf("the bank got %+v", calls)
	}
}

func TestForgedInstructionsMakeNoCall(t *testing.T) {
	s, b := openPayingShop(t, nil)
	s.send(paid("e1", 1, 100), requested("e2", "x", 60))
	s.await(payoutRows, "x 60 paid")

	instruction := func(id, payoutID string, amount int64) string {
		return strings.Replace(requested(id, payoutID, amount), typePayoutRequested, typePayoutInstructed, 1)
	}
	s.send(instruction("on-main-topic", "x", 60))
	topic := s.config.Expand("{topic}.{group}.payouts", s.config.Topics[0])
	for _, value := range []string{instruction("again", "x", 60), instruction("other-facts", "x", 61), instruction("unknown", "z", 1)} {
		s.must(s.producer.Produce(&kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic}, Value: []byte(value)}, nil))
	}
	s.await("SELECT event_id, error_type FROM onceward_inbox ORDER BY 1", "on-main-topic undecodable", "other-facts error", "unknown not yet")
	if calls := b.Requests(); len(calls) != 1 {
		t.Errorf("the bank got %+v", calls)
	}
}

func TestPayoutsNeedAURL(t *testing.T) {
	domain := New()
	if _, err := domain.Decode(t.Context(), &worker.Record{Value: []byte(requested("e1", "x", 1))}); !strings.Contains(fmt.Sprint(err), "ONCEWARD_PAYOUT_URL") {
		t.Errorf("without a URL, a request gave %v", err)
	}
	setPayoutURL(domain, "bank.example/secret")
	if _, err := domain.Prepare(worker.DefaultConfig()); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a URL with no scheme gave %v", err)
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "Wed, 21 Oct 2015 07:28:00 GMT": 0, "99999999999999999999": (1<<31 - 1) * time.Second,
	} {
		if got := retryAfter(header); got != want {
			t.Errorf("%q gave %s, want %s", header, got, want)
		}
	}
	if got := retryAfter(time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat)); got < 47*time.Hour || got > 48*time.Hour {
		t.Errorf("a date in two days gave %s", got)
	}
}
