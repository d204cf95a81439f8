package faulttest

import (
	"testing"

	"example.com/onceward/internal/rig"
)

// The first worker cannot tell a rival from a late request of its own, so it joins again and fences the second.
func TestOfTwoWorkersWithOneInstanceIDOneGivesUp(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(2), sameInstance)
	load := &stream{rig: r}
	first := spawn(r)
	r.AwaitOwners(1)
	var second *process
	load.during(func() {
		second = spawn(r)
		r.Eventually("a worker gives up", func() bool { return first.exited.Load() || second.exited.Load() })
	})
	load.send(100)
	load.settle()
	if !r.Log.Has("joining again") || !r.Log.Has("another process has this group.instance.id") {
		t.Error("want a rejoin, and then an exit that names the cause")
	}
}
