package workertest

import (
	"slices"
	"testing"

	"example.com/onceward/worker"
)

func TestSamplesAreReadAsEditorsSaveThem(t *testing.T) {
	var got []string
	for _, record := range (options{}).samples(worker.Spec{Samples: []byte("\uFEFFone\r\n \r\n\ntwo\n\uFEFF\nthree")}) {
		got = append(got, string(record.Value))
	}
	if want := []string{"one", "two", "three"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
