package faulttest

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testenv"
)

// fetchAll reads the raw batches of the rig's only partition.
func fetchAll(r *rig.Rig) kmsg.FetchResponseTopic {
	r.T.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Config.Kafka.Brokers, ",")...))
	r.Must(err)
	defer client.Close()
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &r.Topic}}}).RequestWith(r.T.Context(), client)
	r.Must(err)
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: r.Topic, TopicID: metadata.Topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(r.T.Context(), client)
	r.Must(err)
	return response.Topics[0]
}

func TestCorruptBatchIsReportedAndNeitherAppliedNorSkipped(t *testing.T) {
	t.Parallel()
	broker := testenv.OwnBroker(t)
	r := rig.New(t, plainDomain(), onBroker(broker), noRetries)
	for _, id := range []string{"before", "sound", "after"} {
		r.Send(event{ID: id, Key: "a"})
	}
	damaged := fetchAll(r)
	damaged.Partitions[0].RecordBatches = bytes.Replace(damaged.Partitions[0].RecordBatches, []byte("sound"), []byte("wrong"), 1)
	var served atomic.Int32
	var mended atomic.Bool
	broker.Cluster().ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		reachesDamage := slices.ContainsFunc(request.(*kmsg.FetchRequest).Topics, func(topic kmsg.FetchRequestTopic) bool {
			return topic.TopicID == damaged.TopicID && topic.Partitions[0].FetchOffset <= 1
		})
		if mended.Load() || !reachesDamage {
			return nil, nil, false
		}
		served.Add(1)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{damaged}
		return response, nil, true
	})

	w := r.Start()
	w.AwaitWaiting(t, "at offset 1")
	r.Eventually("the batch is fetched again", func() bool { return served.Load() > 1 })
	r.AwaitSQL("SELECT sum(read) > 0 FROM onceward_partitions")
	wantApplied(r, "before")
	mended.Store(true)
	r.Await(counts{Applied: 3})
	wantApplied(r, "before", "sound", "after")
	awaitReady(r, w)
}
