package check

import (
	"hash/maphash"
	"strconv"
)

var idSeed = maphash.MakeSeed()

// Output takes the next record of a partition of the output topic. It judges as a receiver would
// that drops repeats by their event-id header.
func (c *Checker) Output(record Record) {
	t, e, header := &c.result.Outbox, c.original(record.Value), record.Headers["event-id"]
	id := maphash.String(idSeed, header)
	owner, taken := c.outputOwners[id]
	switch {
	case e == nil || !e.due() || !e.Emits:
		t.note(&t.Wrong, "%q should not have been published", record.Value)
		return
	case e.published && e.outputID == id:
		c.result.RepeatedOutputs++
		return
	case e.published:
		t.note(&t.Doubled, "%s was published again under another event-id", e.ID())
		return
	case header == "":
		t.note(&t.Wrong, "%s was published with no event-id", e.ID())
	case taken:
		t.note(&t.Lost, "%s was published under the event-id of e%d", e.ID(), owner)
	case e.keyed && string(record.Key) != strconv.Itoa(int(e.Account)):
		t.note(&t.Wrong, "%s was published under the key %q", e.ID(), record.Key)
	case c.outputOrder.overtaken(e):
		t.note(&t.Reordered, "%s was first published after a later event of account %d", e.ID(), e.Account)
	}
	e.published, e.outputID, c.outputOwners[id] = true, id, e.Number
}

func (c *Checker) closeOutbox() {
	t := &c.result.Outbox
	for i := range c.events {
		if e := &c.events[i]; e.due() && e.Emits {
			t.Expected++
			if !e.published {
				t.note(&t.Lost, "%s was never published", e.ID())
			}
		}
	}
}
