package check

// Entry is a row of the books.
type Entry struct {
	Event, Account, Amount int32
	Receipt                int64
}

// Entry takes the next row of the books, in the order written.
func (c *Checker) Entry(entry Entry) {
	t, e := &c.result.Books, c.find(entry.Event)
	switch {
	case e == nil:
		t.note(&t.Wrong, "e%d is in the books but was never sent", entry.Event)
		return
	case e.booked:
		t.note(&t.Doubled, "%s is in the books again", e.ID())
		return
	case entry.Account != e.Account || entry.Amount != e.Amount:
		t.note(&t.Wrong, "%s is booked as %d on account %d, but was sent as %q", e.ID(), entry.Amount, entry.Account, e.Value())
	case e.jammed:
		t.note(&t.Reordered, "%s passed the dead letter on its key", e.ID())
	case c.bookOrder.overtaken(e):
		t.note(&t.Reordered, "%s is booked after a later event of account %d", e.ID(), e.Account)
	}
	e.booked = true
	if entry.Receipt != 0 {
		c.receipts[e.Number] = entry.Receipt
	}
}

// Balance takes an account's balance.
func (c *Checker) Balance(account int32, balance int64) { c.balances[account] += balance }

func (c *Checker) closeBooks() {
	t := &c.result.Books
	for i := range c.events {
		switch e := &c.events[i]; {
		case e.due():
			t.Expected++
			c.balances[e.Account] -= int64(e.Amount)
			if !e.booked {
				t.note(&t.Lost, "%q, at offset %d, is not in the books", e.Value(), e.offset)
			}
		case e.jammed && !e.held && !e.booked:
			t.note(&t.Lost, "%s is not held behind the dead letter on its key", e.ID())
		}
	}
	for account, excess := range c.balances {
		if excess != 0 {
			t.note(&t.Wrong, "the balance of account %d is off by %d", account, excess)
		}
	}
}
