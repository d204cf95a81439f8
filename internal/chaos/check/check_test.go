package check_test

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/onceward/internal/chaos/check"
	"example.com/onceward/internal/chaos/script"
)

type parked struct {
	check.Record
	state, class string
}

// evidence is what a run leaves behind.
type evidence struct {
	entries          []check.Entry
	balances         map[int32]int64
	parked           []parked
	notices, outputs []check.Record
	calls            []check.Call
}

var (
	first    = script.Event{Number: 0, Account: 1, Amount: 10, Trait: script.Broken, Emits: true}
	second   = script.Event{Number: 1, Account: 1, Amount: 20, Trait: script.Paying, Emits: true}
	early    = script.Event{Number: 2, Account: 2, Amount: 5, Trait: script.Early}
	passer   = script.Event{Number: 3, Account: 2, Amount: 7, Trait: script.Paying}
	jammed   = script.Event{Number: 4, Account: 3, Amount: 9, Trait: script.Plain}
	conflict = script.Event{Number: 0, Account: 1, Amount: 11, Trait: script.Broken, Emits: true}

	input = func() []check.Record {
		records := []check.Record{
			record(first), record(second), record(first), record(conflict), record(conflict),
			record(early), record(passer), {Key: []byte("3"), Value: []byte{}}, record(jammed),
		}
		for i := range records {
			records[i].Offset = int64(i)
		}
		return records
	}()
	conflictRecord, poisonRecord, jammedRecord = input[3], input[7], input[8]
)

func record(e script.Event) check.Record {
	return check.Record{Key: []byte(strconv.Itoa(int(e.Account))), Value: e.Value()}
}

func entry(e script.Event, receipt int64) check.Entry {
	return check.Entry{Event: e.Number, Account: e.Account, Amount: e.Amount, Receipt: receipt}
}

func output(e script.Event, id string) check.Record {
	r := record(e)
	r.Headers = map[string]string{"event-id": id}
	return r
}

func notice(r check.Record, class string) check.Record {
	r.Headers = map[string]string{"original-partition": "0", "original-offset": strconv.FormatInt(r.Offset, 10), "error-class": class}
	return r
}

// faultless uses every freedom that the promises leave: repeats under the same id, and an early event that is passed.
func faultless() evidence {
	return evidence{
		entries:  []check.Entry{entry(first, 0), entry(second, 1), entry(passer, 2), entry(early, 0)},
		balances: map[int32]int64{1: 30, 2: 12},
		parked:   []parked{{conflictRecord, "dead", "conflict"}, {poisonRecord, "dead", "permanent"}, {jammedRecord, "held", ""}},
		notices: []check.Record{
			notice(conflictRecord, "conflict"), notice(poisonRecord, "permanent"), notice(poisonRecord, "permanent"), notice(input[0], "permanent"),
		},
		outputs: []check.Record{output(first, "a"), output(second, "b"), output(first, "a")},
		calls: []check.Call{
			{Key: "k", Body: second.Value()}, {Key: "k", Body: second.Value(), Receipt: 1}, {Key: "l", Body: passer.Value(), Receipt: 2},
		},
	}
}

func (e evidence) check(t *testing.T) check.Result {
	t.Helper()
	c := check.New(5)
	for _, r := range input {
		if err := c.Input(r); err != nil {
			t.Fatal(err)
		}
	}
	for _, row := range e.entries {
		c.Entry(row)
	}
	for account, balance := range e.balances {
		c.Balance(account, balance)
	}
	for _, row := range e.parked {
		c.Parked(row.Record, row.state, row.class)
	}
	for _, r := range e.notices {
		c.Notice(r)
	}
	for _, r := range e.outputs {
		c.Output(r)
	}
	for _, call := range e.calls {
		c.Call(call)
	}
	return c.Result()
}

// findings names each count that is not zero, once for each unit.
func findings(r check.Result) string {
	var found []string
	for area, t := range map[string]check.Tally{"books": r.Books, "letters": r.Letters, "outbox": r.Outbox, "calls": r.Calls} {
		for kind, n := range map[string]int{"lost": t.Lost, "doubled": t.Doubled, "reordered": t.Reordered, "wrong": t.Wrong} {
			found = append(found, slices.Repeat([]string{area + " " + kind}, n)...)
		}
	}
	slices.Sort(found)
	return strings.Join(found, ", ")
}

func TestFaultlessRunIsClean(t *testing.T) {
	result := faultless().check(t)
	if !result.Clean() {
		t.Errorf("found %s: %+v", findings(result), result)
	}
	if want := (check.Sent{Records: 9, Events: 5, Duplicates: 2, Conflicts: 1, Poison: 1, Jammed: 1}); result.Sent != want {
		t.Errorf("sent %+v, want %+v", result.Sent, want)
	}
	got := []int{result.Books.Expected, result.Letters.Expected, result.Outbox.Expected, result.Calls.Expected, result.RepeatedOutputs, result.RepeatedCalls}
	if want := []int{4, 2, 2, 2, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("expected and repeated counts are %v, want %v", got, want)
	}
}

func TestEachFlawIsFound(t *testing.T) {
	for _, test := range []struct {
		name, want string
		spoil      func(*evidence)
	}{
		{"lost event", "books lost", func(e *evidence) { e.entries = e.entries[1:] }},
		{"doubled event", "books doubled", func(e *evidence) { e.entries = append(e.entries, entry(second, 1)) }},
		{"reordered event", "books reordered", func(e *evidence) { slices.Reverse(e.entries[:2]) }},
		{"lost and doubled do not cancel out", "books doubled, books lost", func(e *evidence) { e.entries[0] = e.entries[1] }},
		{"conflict applied", "books wrong", func(e *evidence) { e.entries[0] = entry(conflict, 0) }},
		{"event never sent", "books wrong", func(e *evidence) { e.entries = append(e.entries, check.Entry{Event: 99}) }},
		{"balance off", "books wrong", func(e *evidence) { e.balances[1]++ }},
		{"balance missing", "books wrong", func(e *evidence) { delete(e.balances, 2) }},
		{"event passed poison", "books reordered", func(e *evidence) { e.entries, e.parked = append(e.entries, entry(jammed, 0)), e.parked[:2] }},
		{"held event gone", "books lost", func(e *evidence) { e.parked = e.parked[:2] }},

		{"letter missing", "letters lost", func(e *evidence) { e.parked = e.parked[1:] }},
		{"letter twice", "letters doubled", func(e *evidence) { e.parked = append(e.parked, e.parked[0]) }},
		{"letter for a repeated conflict", "letters wrong", func(e *evidence) { e.parked = append(e.parked, parked{input[4], "dead", "conflict"}) }},
		{"letter of another class", "letters wrong", func(e *evidence) { e.parked[0].class = "permanent" }},
		{"empty value became null", "letters wrong", func(e *evidence) { e.parked[1].Value = nil }},
		{"event still waiting", "letters wrong", func(e *evidence) { e.parked = append(e.parked, parked{input[1], "retrying", "transient"}) }},
		{"letter not announced", "letters lost", func(e *evidence) { e.notices = e.notices[1:] }},
		{"innocent event was dead for a while", "letters wrong", func(e *evidence) { e.notices = append(e.notices, notice(input[1], "permanent")) }},

		{"output missing", "outbox lost", func(e *evidence) { e.outputs = e.outputs[:1] }},
		{"output under a new id", "outbox doubled", func(e *evidence) { e.outputs[2] = output(first, "c") }},
		{"outputs share an id", "outbox lost", func(e *evidence) { e.outputs[1] = output(second, "a") }},
		{"first copies out of order", "outbox reordered", func(e *evidence) { e.outputs = e.outputs[1:] }},
		{"output with no id", "outbox wrong", func(e *evidence) { e.outputs[1] = output(second, "") }},
		{"output under another key", "outbox wrong", func(e *evidence) { e.outputs[1].Key = nil }},
		{"output of a conflict", "outbox wrong", func(e *evidence) { e.outputs = append(e.outputs, output(conflict, "c")) }},

		{"calls under two keys", "calls doubled", func(e *evidence) { e.calls = append(e.calls, check.Call{Key: "m", Body: second.Value(), Receipt: 3}) }},
		{"events share a key", "calls lost", func(e *evidence) { e.calls[2].Key = "k" }},
		{"call with no key", "calls wrong", func(e *evidence) { e.calls[2].Key = "" }},
		{"booked though turned away", "calls lost", func(e *evidence) { e.calls[1].Receipt = 0 }},
		{"another event's receipt", "calls wrong", func(e *evidence) { e.entries[1].Receipt = 2 }},
		{"needless call", "calls wrong", func(e *evidence) { e.calls = append(e.calls, check.Call{Key: "m", Body: first.Value()}) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := faultless()
			test.spoil(&e)
			if result := e.check(t); findings(result) != test.want || result.Clean() {
				t.Errorf("found %q, want %q: %+v", findings(result), test.want, result)
			}
		})
	}
}

func TestCheckerImportsNothingOfTheEngine(t *testing.T) {
	listed, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	own := slices.DeleteFunc(strings.Fields(string(listed)), func(path string) bool {
		return !strings.HasPrefix(path, "example.com/onceward/") && !strings.Contains(path, "confluent")
	})
	if want := []string{"example.com/onceward/internal/chaos/script", "example.com/onceward/internal/chaos/check"}; !slices.Equal(own, want) {
		t.Errorf("the checker is built from %v, want only %v", own, want)
	}
}
