package settlement

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func TestPaymentsAndRefundsMoveTheBooks(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, 1250), refunded("e2", 1, 250), line("e3", typePaid, Movement{"o2", "p2", "m1", "JPY", 900}))
	s.settle(refunded("e4", 1, 250), refunded("e4", 1, 250), refunded("e5", 1, 750))
	s.expect(ledger, "e1 o1 m1 EUR 1250", "e2 o1 m1 EUR -250", "e3 o2 m1 JPY 900", "e4 o1 m1 EUR -250", "e5 o1 m1 EUR -750")
	s.expect(payments, "p1 o1 m1 EUR 1250 1250", "p2 o2 m1 JPY 900 0")
	s.expect(balances, "m1 EUR 0", "m1 JPY 900")
	s.expect(counts, "applied 5 duplicate 1 ignored 0 dead 0")
}

func TestSamePaymentUnderANewIDChangesNothing(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, 100), paid("e2", 1, 100), refunded("e3", 1, 40))
	s.settle(paid("e4", 1, 100))
	s.expect(ledger, "e1 o1 m1 EUR 100", "e3 o1 m1 EUR -40")
	s.expect(payments, "p1 o1 m1 EUR 100 40")
	s.expect(counts, "applied 4 duplicate 0 ignored 0 dead 0")
}

func TestContradictionsArePermanent(t *testing.T) {
	s := openShop(t, func(s *shop) { s.config.Ordering = worker.OrderNone })
	s.settle(paid("e1", 1, 100), refunded("e2", 1, 60),
		paid("a", 1, 101),
		line("b", typePaid, Movement{"o2", "p1", "m1", "EUR", 100}),
		line("c", typePaid, Movement{"o1", "p1", "m2", "EUR", 100}),
		line("d", typePaid, Movement{"o1", "p1", "m1", "USD", 100}),
		line("e", typeRefunded, Movement{"o1", "p1", "m2", "EUR", 1}),
		line("f", typeRefunded, Movement{"o1", "p1", "m1", "USD", 1}),
		refunded("g", 1, 41), refunded("h", 1, math.MaxInt64), refunded("e3", 1, 40))
	const other, beyond = ` permanent payment "p1" was recorded with another `, ` permanent the refund's amount is more than what is left of payment "p1"`
	s.expect(failures, "a"+other+"amount", "b"+other+"order_id", "c"+other+"merchant_id", "d"+other+"currency",
		"e"+other+"merchant_id", "f"+other+"currency", "g"+beyond, "h"+beyond)
	s.expect(ledger, "e1 o1 m1 EUR 100", "e2 o1 m1 EUR -60", "e3 o1 m1 EUR -40")
}

func retryOften(s *shop) {
	s.config.Retry.Schedule = slices.Repeat([]time.Duration{50 * time.Millisecond}, 5000)
}

func TestRefundWaitsForItsPayment(t *testing.T) {
	s := openShop(t, retryOften)
	s.settle(refunded("e2", 1, 30))
	s.expect(ledger)
	s.settle(paid("e1", 1, 100))
	s.await(ledger, "e1 o1 m1 EUR 100", "e2 o1 m1 EUR -30")
	s.expect(balances, "m1 EUR 70")
}

func TestSpellingsAreDuplicatesAndOtherFactsConflict(t *testing.T) {
	s := openShop(t, func(s *shop) { s.config.IgnoreTypes = []string{"order.rated"} })
	s.settle(slices.Collect(maps.Values(sameAsClean))...)
	s.settle(`{"type":"order.shipped"}`, `{"type":"order.rated","amount":4.5}`, edited("1250", "1251"))
	s.expect(ledger, "77 42 café USD 1250")
	s.expect(counts, fmt.Sprintf("applied 1 duplicate %d ignored 2 dead 1", len(sameAsClean)-1))
	s.expect("SELECT error_class FROM onceward_inbox", "conflict")
}

func TestBalancesOutgrow64Bits(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, math.MaxInt64), paid("e2", 2, math.MaxInt64), paid("e3", 3, 3))
	s.expect(balances, "m1 EUR 18446744073709551617")
	s.settle(refunded("e4", 1, math.MaxInt64), refunded("e5", 2, math.MaxInt64))
	s.expect(balances, "m1 EUR 3")
}

func TestPaymentStoredMeanwhileIsComparedNotFailed(t *testing.T) {
	s := openShop(t)
	rival := s.begin("INSERT INTO payments VALUES ('p1', 'o1', 'm1', 'EUR', 100, 0)")
	s.send(paid("e1", 1, 100))
	s.await(lockWaits, "1")
	s.must(rival.Commit(t.Context()))
	s.settle()
	s.expect(counts, "applied 1 duplicate 0 ignored 0 dead 0")
	s.expect(ledger)
}

func TestRefundSeesOneMadeMeanwhile(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, 100))
	rival := s.begin("UPDATE payments SET refunded = 70")
	// A repeated payment takes no lock, so it passes.
	s.settle(paid("e2", 1, 100))
	s.send(refunded("e3", 1, 70))
	s.await(lockWaits, "1")
	s.must(rival.Commit(t.Context()))
	s.settle()
	s.expect(parked, "e3 dead")
	s.expect(payments, "p1 o1 m1 EUR 100 70")
}

func TestPartitionsRacingForTheSamePayments(t *testing.T) {
	const orders, partitions = 200, 4
	s := openShop(t, retryOften, func(s *shop) { s.partitions = partitions })
	var values []string
	for n := range orders * partitions {
		values = append(values, paid(fmt.Sprint("paid", n), n/partitions, 100))
	}
	for n := range orders * partitions {
		values = append(values, refunded(fmt.Sprint("refund", n), n/partitions, 20))
	}
	s.send(values...)
	s.await(counts, fmt.Sprintf("applied %d duplicate 0 ignored 0 dead 0", len(values)))
	s.expect(balances, fmt.Sprint("m1 EUR ", orders*20))
	if faults := s.faults(s.db); faults != nil {
		t.Error(faults)
	}
}

func TestEachEntryIsAnnounced(t *testing.T) {
	topic := testenv.Name(t)
	s := openShop(t, func(s *shop) { *s.domain.Settings[0].Value = topic })
	s.settle(paid("e1", 1, 100), paid("e1", 1, 100), paid("again", 1, 100), refunded("early", 2, 1), refunded("e2", 1, 30))

	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": s.config.Kafka.Brokers, "group.id": topic})
	s.must(err)
	defer consumer.Close()
	s.must(consumer.Assign([]kafka.TopicPartition{{Topic: &topic, Offset: kafka.OffsetBeginning}}))
	for _, want := range []string{line("e1", "", order(1, 100)), line("e2", "", order(1, -30))} {
		record, err := consumer.ReadMessage(time.Minute)
		s.must(err)
		want = `{"type":"settlement.recorded",` + strings.Replace(want[1:], `"type":"",`, "", 1)
		if string(record.Key) != "o1" || string(record.Value) != want {
			t.Errorf("got %s %s, want %s", record.Key, record.Value, want)
		}
	}
}

func TestSettlementTopicMustBeItsOwn(t *testing.T) {
	config := worker.DefaultConfig()
	config.Topics, config.Group = []string{"orders"}, "g"
	for _, topic := range []string{"no spaces", "orders", "orders.g.dlq", "orders.g.retry"} {
		domain := New()
		*domain.Settings[0].Value = topic
		if _, err := worker.PlanTopics(config, domain.Spec); err == nil || !strings.Contains(err.Error(), "ONCEWARD_SETTLEMENT_TOPIC") {
			t.Errorf("%s: got %v", topic, err)
		}
	}
}

func TestTablesRefuseWhatBreaksARule(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, 100))
	for statement, want := range map[string]string{
		"UPDATE ledger_entries SET amount = 1": "append-only",
		"DELETE FROM ledger_entries":           "append-only",
		"TRUNCATE ledger_entries":              "append-only",
		"UPDATE payments SET refunded = 101":   "refunds_within_payment",
		"UPDATE payments SET refunded = -1":    "refunds_within_payment",
		"UPDATE payments SET amount = 0":       "amount_is_positive",
	} {
		if _, err := s.db.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", statement, err, want)
		}
	}
}

func TestChecksFindTampering(t *testing.T) {
	s := openShop(t)
	s.settle(paid("e1", 1, 100), refunded("e2", 1, 30))
	const (
		wrongBalance = `balances equal their entries: 1 wrong, such as merchant "m1"`
		wrongPayment = `refunds are within payments, and both equal their entries: 1 wrong, such as payment "p1"`
	)
	for tampering, want := range map[string][]string{
		"SELECT": nil,
		"UPDATE merchant_balances SET balance = 71": {wrongBalance},
		"DELETE FROM merchant_balances":             {wrongBalance},
		"UPDATE payments SET refunded = 29":         {wrongPayment},
		"DELETE FROM payments":                      {wrongPayment},
		`INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount) VALUES ('e2', 'o1', 'm1', 'EUR', -30);
		 UPDATE merchant_balances SET balance = 40`: {`no event has two entries: 1 wrong, such as event "e2"`},
		`ALTER TABLE payments DROP CONSTRAINT refunds_within_payment; UPDATE payments SET refunded = 130;
		 INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id) VALUES ('e3', 'o1', 'm1', 'EUR', -100, 'p1');
		 UPDATE merchant_balances SET balance = -30`: {wrongPayment},
	} {
		tx := s.begin(tampering)
		if got := s.faults(tx); !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", tampering, got, want)
		}
		s.must(tx.Rollback(t.Context()))
	}
}

func TestSamplesAreValid(t *testing.T) {
	s := openShop(t)
	s.settle(strings.Split(strings.TrimSpace(string(s.domain.Samples)), "\n")...)
	s.expect(parked)
	s.expect("SELECT count(*) = count(event_time) FROM processed_events WHERE processed_at IS NOT NULL", "true")
}

func TestRepeatedPaymentsAfterALongRunOfNewOnes(t *testing.T) {
	s := openShop(t)
	const payments = longRun + 6000
	values := make([]string, payments)
	for n := range values {
		values[n] = paid(fmt.Sprint("e", n), n, 1)
	}
	s.settle(slices.Insert(values, payments-500, paid("same", 1, 1), paid("other", 2, 2))...)
	s.expect(balances, fmt.Sprint("m1 EUR ", payments))
	s.expect(parked, "other dead")
	s.expect(failures, `other permanent payment "p2" was recorded with another amount`)
}

func TestEntryThatPostgresRefusesIsFoundWithoutASearch(t *testing.T) {
	var batches atomic.Int64
	s := openShop(t, func(s *shop) {
		apply := s.domain.Apply
		s.domain.Apply = worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[Movement]) error {
			err := apply.Run(ctx, tx, batch)
			if err != nil {
				batches.Add(1)
			}
			return err
		})
	})
	_, err := s.db.Exec(t.Context(), "ALTER TABLE ledger_entries ADD CHECK (amount <> 13)")
	s.must(err)
	// The repeat writes no entry, so an entry's place is not its event's.
	events := []string{paid("repeat", 0, 100)}
	for n := range 200 {
		events = append(events, paid(fmt.Sprint("e", n), n, 100))
	}
	events[2] = paid("refused", 1, 13)
	s.settle(events...)
	s.expect("SELECT event_id || ' ' || error_class FROM onceward_inbox", "refused permanent")
	s.expect("SELECT count(*)::text FROM ledger_entries", "199")
	if failed := batches.Load(); failed != 1 {
		t.Errorf("%d batches failed, want 1", failed)
	}
}
