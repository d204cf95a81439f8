package script

import (
	"math/rand/v2"
	"strconv"
)

// Partitions is the size of each topic.
const Partitions = 6

// One event in so many has each peculiarity.
const (
	hotOneIn       = 50
	keylessOneIn   = 2000
	jammedOneIn    = 10_000
	emitsOneIn     = 4
	duplicateOneIn = 30
	conflictOneIn  = 5000
)

var traitOdds = []struct {
	trait Trait
	oneIn int
}{{Refused, 25_000}, {Broken, 4000}, {Early, 2000}, {Flaky, 500}, {Paying, 200}}

const (
	hotAccounts     = 8
	keylessAccounts = 1000
	// Accounts from here up have no key, or one that poison has jammed.
	firstKeyless = 100_000
	firstJammed  = firstKeyless + keylessAccounts
)

// Record is one record for InputTopic.
type Record struct {
	Partition  int32
	Key, Value []byte
}

// Stream is the records of one run. It keeps no state, so its length costs no memory.
type Stream struct {
	Seed   uint64
	Events int32
}

// Event is the event with that number, as first sent.
func (s Stream) Event(number int32) Event {
	dice := s.dice(number, 0)
	// Few enough accounts that events of one key often meet in the inbox.
	accounts := min(max(s.Events/200, 2*hotAccounts), 10_000)
	e := Event{Number: number, Amount: dice.Int32N(20_001) - 10_000, Trait: Plain, Emits: dice.IntN(emitsOneIn) == 0}
	switch {
	case dice.IntN(jammedOneIn) == 0:
		e.Account = firstJammed + number
	case dice.IntN(keylessOneIn) == 0:
		e.Account = firstKeyless + dice.Int32N(keylessAccounts)
	case dice.IntN(hotOneIn) == 0:
		e.Account = dice.Int32N(hotAccounts)
	default:
		e.Account = dice.Int32N(accounts)
	}
	for _, odds := range traitOdds {
		if dice.IntN(odds.oneIn) == 0 {
			e.Trait = odds.trait
			break
		}
	}
	return e
}

// Step is the event with that number and what is sent beside it: poison ahead of it on its key,
// and duplicates and conflicts of events already sent.
func (s Stream) Step(number int32) []Record {
	dice, e := s.dice(number, 1), s.Event(number)
	record := func(e Event) Record {
		if e.keyless() {
			// Copies land on different partitions, so that workers race for the id.
			return Record{Partition: dice.Int32N(Partitions), Value: e.Value()}
		}
		return Record{Partition: e.Account % Partitions, Key: strconv.AppendInt(nil, int64(e.Account), 10), Value: e.Value()}
	}
	// From the same batch to long ago.
	earlier := func() Event { return s.Event(number - dice.Int32N(min(number+1, 1<<dice.IntN(20)))) }

	var records []Record
	if e.Account >= firstJammed {
		poison := record(e)
		poison.Value = [][]byte{nil, {}, []byte("\x00\xff " + e.ID())}[dice.IntN(3)]
		records = append(records, poison)
	}
	records = append(records, record(e))
	if dice.IntN(duplicateOneIn) == 0 {
		records = append(records, record(earlier()))
	}
	if dice.IntN(conflictOneIn) == 0 {
		// With no key, nothing would say which content came first.
		if other := earlier(); !other.keyless() {
			other.Amount += 1 + dice.Int32N(3)
			for range 1 + dice.IntN(2) {
				records = append(records, record(other))
			}
		}
	}
	return records
}

func (e Event) keyless() bool { return e.Account >= firstKeyless && e.Account < firstJammed }

func (s Stream) dice(number int32, purpose uint64) *rand.Rand {
	// The odd multiplier spreads neighbouring numbers over the generator's states.
	return rand.New(rand.NewPCG(s.Seed, (uint64(number)<<1|purpose)*0x9e3779b97f4a7c15))
}
