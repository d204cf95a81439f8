package main

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"

	"example.com/onceward/bench/marks"
)

const (
	refundShare = 0.2
	currency    = "EUR"
	// refusedAmount is above every other amount, and a workload's constraint refuses it.
	refusedAmount = 66_666
)

// shape describes a stream.
type shape struct {
	records, partitions, merchants int
	// keys is how many orders the payments share, evenly or by Zipf's law. With none, each has its own.
	keys int
	zipf bool
	// These are shares of the records. A bad one is undecodable or rejected by the handler.
	repeated, bad, refusedBySQL, flaky float64
	// recordBytes pads each record to that size with a field that nobody reads.
	recordBytes int
}

type fault uint8

const (
	sound       fault = iota
	flaky             // fails once, and is then applied
	undecodable       // this and the rest end as dead letters
	rejected
	refusedBySQL
)

// step is a payment if its amount is positive, and a refund if it is negative.
type step struct {
	order, payment, merchant, amount int32
	fault                            fault
}

func (st step) applies() bool { return st.fault <= flaky }

// stream is a seeded list of events. Ids are derived on demand, so a long one stays small.
type stream struct {
	shape
	ids   cipher.Block
	steps []step
	// sent lists the steps as they are published, repeats included.
	sent []int32
	// prelude is how many records are settled before the timed part is published.
	prelude int
}

// event is a step with its ids. Its amount is signed, as in the ledger.
type event struct {
	id, orderID, paymentID, merchantID string
	amount                             int64
}

// generate makes payments, and refunds that pick evenly among all earlier payments.
// An event that ends dead is the last of its key, so every contestant must reach the same books.
func generate(seed uint64, sh shape) *stream {
	key := binary.BigEndian.AppendUint64(make([]byte, 8), seed)
	ids, _ := aes.NewCipher(key) // Only a key's size can be wrong.
	s := &stream{shape: sh, ids: ids}
	random := rand.New(rand.NewPCG(seed, 0))
	skew := rand.NewZipf(random, 1.1, 1, uint64(max(sh.keys, 1)-1))
	var refundable []step

	for len(s.sent) < sh.records {
		n := int32(len(s.steps))
		st := step{order: n, payment: n, merchant: random.Int32N(int32(sh.merchants)), amount: 100 + random.Int32N(50_000)}
		switch {
		case sh.zipf:
			st.order = int32(skew.Uint64())
		case sh.keys > 0:
			st.order = int32(len(refundable) % sh.keys)
		}
		var earlier step
		var left *int32
		if len(refundable) > 0 {
			p := &refundable[random.IntN(len(refundable))]
			earlier, left = *p, &p.amount
		}
		chance := func(share float64) bool { return random.Float64() < share }
		if chance(sh.flaky) {
			st.fault, earlier.fault = flaky, flaky
		}

		switch {
		case n > 0 && chance(sh.repeated):
			if again := random.Int32N(n); s.steps[again].applies() {
				s.sent = append(s.sent, again)
			}
			continue
		case chance(sh.bad / 2):
			st.fault = undecodable
		case chance(sh.refusedBySQL):
			st.fault, st.amount = refusedBySQL, refusedAmount
		case earlier.amount > 0 && chance(sh.bad/2):
			st = earlier
			st.fault, st.amount, *left = rejected, -*left-1, 0
		case earlier.amount > 0 && chance(refundShare):
			st = earlier
			st.amount = -1 - random.Int32N(*left)
			*left += st.amount
		default:
			refundable = append(refundable, step{order: st.order, payment: st.payment, merchant: st.merchant, amount: st.amount})
		}
		s.add(st)
	}
	return s
}

func (s *stream) add(st step) {
	s.sent = append(s.sent, int32(len(s.steps)))
	s.steps = append(s.steps, st)
}

// addRound appends one new payment per partition. Their entries show how far each partition has come.
func (s *stream) addRound() {
	for range s.partitions {
		n := int32(len(s.steps))
		s.add(step{order: n, payment: n, amount: 100})
	}
}

// twice makes the stream its own prelude, and brackets the second sending with new payments.
func (s *stream) twice() *stream {
	once := s.sent
	s.prelude = len(once)
	s.addRound()
	s.sent = append(s.sent, once...)
	s.addRound()
	return s
}

// afterRound gives the stream a prelude that shows a contestant to be reading every partition.
func (s *stream) afterRound() *stream {
	timed := s.sent
	s.sent = nil
	s.addRound()
	s.prelude, s.sent = len(s.sent), append(s.sent, timed...)
	return s
}

// outcomes counts the ledger entries and dead letters that the first so many records lead to.
func (s *stream) outcomes(records int) (entries, dead int) {
	seen := make([]bool, len(s.steps))
	for _, n := range s.sent[:records] {
		switch {
		case seen[n]:
		case s.steps[n].applies():
			entries++
		default:
			dead++
		}
		seen[n] = true
	}
	return entries, dead
}

func (s *stream) partition(n int32) int32 { return s.steps[n].order % int32(s.partitions) }

func (s *stream) event(n int32) event {
	st := s.steps[n]
	e := event{
		id: s.id('e', n), orderID: s.id('o', st.order), paymentID: s.id('p', st.payment),
		merchantID: fmt.Sprintf("merchant-%04d", st.merchant), amount: int64(st.amount),
	}
	if st.fault == flaky {
		e.id += marks.Flaky
	}
	return e
}

// id enciphers a number into a UUID with no order to it, the worst case for an index.
func (s *stream) id(kind byte, n int32) string {
	id := uuid.UUID{4: kind}
	binary.BigEndian.PutUint32(id[:], uint32(n))
	s.ids.Encrypt(id[:], id[:])
	return id.String()
}

// stepOf finds the step that has this event id.
func (s *stream) stepOf(eventID string) (int32, bool) {
	id, err := uuid.Parse(strings.TrimSuffix(eventID, marks.Flaky))
	s.ids.Decrypt(id[:], id[:])
	n := binary.BigEndian.Uint32(id[:])
	return int32(n), err == nil && id[4] == 'e' && int(n) < len(s.steps)
}

func (e event) eventType() string {
	if e.amount < 0 {
		return "order.refunded"
	}
	return "order.paid"
}

func (s *stream) record(n int32) (key, value []byte) {
	e := s.event(n)
	value = fmt.Appendf(nil, `{"event_id":"%s","type":"%s","order_id":"%s","payment_id":"%s","merchant_id":"%s","amount":%d,"currency":"%s"`,
		e.id, e.eventType(), e.orderID, e.paymentID, e.merchantID, max(e.amount, -e.amount), currency)
	if room := s.recordBytes - len(value) - len(`,"note":""}`); room > 0 {
		value = fmt.Appendf(value, `,"note":"%s"`, strings.Repeat(e.id, room/len(e.id)+1)[:room])
	}
	if s.steps[n].fault != undecodable {
		value = append(value, '}')
	}
	return []byte(e.orderID), value
}

// keyOrder checks that events arrive in the order of their keys, with none left out.
type keyOrder struct {
	// before holds the step that must come just before each, or -1.
	before []int32
	seen   []bool
}

func (s *stream) keyOrder() keyOrder {
	o := keyOrder{before: make([]int32, len(s.steps)), seen: make([]bool, len(s.steps))}
	last := make([]int32, max(len(s.steps), s.keys))
	for n, st := range s.steps {
		o.before[n], last[st.order] = last[st.order]-1, int32(n)+1
	}
	return o
}

func (o keyOrder) admits(n int32) error {
	switch before := o.before[n]; {
	case o.seen[n]:
		return fmt.Errorf("event %d came twice", n)
	case before >= 0 && !o.seen[before]:
		return fmt.Errorf("event %d came without event %d of its key before it", n, before)
	}
	return nil
}

func (o keyOrder) arrive(n int32) error {
	err := o.admits(n)
	o.seen[n] = true
	return err
}
