package check

import "example.com/onceward/internal/chaos/script"

// Call is a request that reached the partner.
type Call struct {
	Key  string
	Body []byte
	// Receipt is what the partner issued for the key, or 0 if it turned the request away.
	Receipt int64
}

// Call takes the next request that reached the partner.
func (c *Checker) Call(call Call) {
	t, e := &c.result.Calls, c.original(call.Body)
	if e == nil || !e.due() || e.Trait != script.Paying {
		t.note(&t.Wrong, "the partner should not have been called for %q", call.Body)
		return
	}
	first, called := c.calls[e.Number]
	owner, taken := c.callOwners[call.Key]
	switch {
	case call.Key == "":
		t.note(&t.Wrong, "a call for %s carried no key", e.ID())
	case called && first.Key != call.Key:
		t.note(&t.Doubled, "calls for %s carried the keys %q and %q", e.ID(), first.Key, call.Key)
		return
	case called:
		c.result.RepeatedCalls++
	case taken:
		t.note(&t.Lost, "a call for %s carried the key of e%d", e.ID(), owner)
	}
	c.callOwners[call.Key] = e.Number
	if first.Receipt == 0 {
		c.calls[e.Number] = call
	}
}

func (c *Checker) closeCalls() {
	t := &c.result.Calls
	for i := range c.events {
		e := &c.events[i]
		if !e.due() || e.Trait != script.Paying {
			continue
		}
		t.Expected++
		switch issued, booked := c.calls[e.Number].Receipt, c.receipts[e.Number]; {
		case issued == 0:
			t.note(&t.Lost, "the partner never accepted a call for %s", e.ID())
		case e.booked && booked != issued:
			t.note(&t.Wrong, "%s is booked with receipt %d, but the partner issued %d", e.ID(), booked, issued)
		}
	}
}
