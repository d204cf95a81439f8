package cli_test

import (
	"testing"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	s := readySite(t)
	ignored := testdomain.Event{ID: "e4", Key: "c", Fail: testdomain.Ignore}
	s.send(event("e1", "a"), event("e1", "a"), failing("e2", "b"), event("e3", "b"), ignored)
	s.expect(s.run("not json", "send", "-"), 0, "no key in 1 line")
	_, stop := s.startWorker()
	s.awaitCounts(admin.Counts{Read: 6, Applied: 1, Duplicate: 1, Ignored: 1, Waiting: 1, Held: 1, Dead: 2})
	stop()

	for _, c := range []struct{ fault, damage, repair string }{
		{"FAULT  read = applied", "UPDATE onceward_partitions SET duplicate = duplicate + 1", "UPDATE onceward_partitions SET duplicate = duplicate - 1"},
		{"7 read from 6 offsets", "UPDATE onceward_partitions SET read = read + 1, duplicate = duplicate + 1",
			"UPDATE onceward_partitions SET read = read - 1, duplicate = duplicate - 1"},
		{"1 counted, 0 rows", "UPDATE processed_events SET group_id = -1 WHERE event_id = 'e1'", "UPDATE processed_events SET group_id = 1"},
		{"3 counted as dead, 2 rows", "UPDATE onceward_partitions SET dead = dead + 1", "UPDATE onceward_partitions SET dead = dead - 1"},
		{"their events are nowhere", "INSERT INTO processed_events (event_id, group_id, partition_id) VALUES ('x', 1, 1), ('y', 1, 1)",
			"DELETE FROM processed_events WHERE event_id IN ('x', 'y')"},
		{`such as "e2"`, "UPDATE processed_events SET group_id = -1 WHERE event_id = 'e2'", "UPDATE processed_events SET group_id = 1"},
		{"FAULT  every held event", "UPDATE onceward_inbox SET in_line = false WHERE event_id = 'e2'", "UPDATE onceward_inbox SET in_line = true WHERE event_id = 'e2'"},
		{"FAULT  no event has two effects", "INSERT INTO effects (event_id, key, seq, amount) VALUES ('e1', 'z', 0, 0)", "DELETE FROM effects WHERE key = 'z'"},
	} {
		s.ok("verify")
		s.exec(c.damage)
		s.fails(1, c.fault, "verify")
		s.fails(1, `"ok":false`, "verify", "--json")
		s.exec(c.repair)
	}
}
