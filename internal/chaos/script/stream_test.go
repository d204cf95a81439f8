package script_test

import (
	"reflect"
	"testing"

	"example.com/onceward/internal/chaos/script"
)

func TestStreamFollowsTheSeed(t *testing.T) {
	one, other := script.Stream{Seed: 1, Events: 1000}, script.Stream{Seed: 2, Events: 1000}
	if !reflect.DeepEqual(one.Step(500), one.Step(500)) || reflect.DeepEqual(one.Step(500), other.Step(500)) {
		t.Error("a step must depend on the seed and on nothing else")
	}
}

func TestStreamHasEverythingThatTheEngineMustSurvive(t *testing.T) {
	stream := script.Stream{Seed: 1, Events: 200_000}
	seen, sent, partitionOf := map[string]int{}, map[int32]bool{}, map[string]int32{}
	for number := range stream.Events {
		for _, record := range stream.Step(number) {
			e, err := script.Parse(record.Value)
			switch {
			case err != nil:
				seen["poison"]++
				continue
			case e != stream.Event(e.Number) && sent[e.Number]:
				seen["conflict"]++
			case e != stream.Event(e.Number):
				t.Fatalf("%q is sent ahead of its original", record.Value)
			case sent[e.Number]:
				seen["duplicate"]++
			}
			sent[e.Number] = true
			seen[string(e.Trait)]++
			if partition, known := partitionOf[string(record.Key)]; record.Key == nil {
				seen["no key"]++
			} else if known && partition != record.Partition {
				t.Fatalf("key %s is on two partitions", record.Key)
			}
			partitionOf[string(record.Key)] = record.Partition
		}
	}
	if len(sent) != int(stream.Events) {
		t.Errorf("%d events were sent, want %d", len(sent), stream.Events)
	}
	for _, want := range []string{
		"poison", "conflict", "duplicate", "no key",
		string(script.Flaky), string(script.Early), string(script.Broken), string(script.Refused), string(script.Paying),
	} {
		if seen[want] == 0 {
			t.Errorf("the stream has no %q: %v", want, seen)
		}
	}
}
