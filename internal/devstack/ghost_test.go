package devstack_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/devstack"
)

func TestMemberThatDiesWhileJoiningExpires(t *testing.T) {
	t.Parallel()
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	connect := func() *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return client
	}
	join := func(client *kgo.Client, member string) (*kmsg.JoinGroupResponse, error) {
		request := kmsg.NewPtrJoinGroupRequest()
		request.Group, request.MemberID, request.ProtocolType = "g", member, "consumer"
		request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = 2000, 300_000
		request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
		response, err := request.RequestWith(ctx, client)
		if err == nil && response.ErrorCode == kerr.MemberIDRequired.Code {
			request.MemberID = response.MemberID
			return request.RequestWith(ctx, client)
		}
		return response, err
	}

	survivor := connect()
	joined, err := join(survivor, "")
	if err != nil {
		t.Fatal(err)
	}
	// Left to itself, kfake loses track of every other one of these.
	for members := 2; members < 10; members++ {
		doomed := connect()
		go func() { _, _ = join(doomed, "") }() // It gets no answer.
		for ctx.Err() == nil && len(broker.Cluster().GroupInfo("g").Members) < members {
			time.Sleep(time.Millisecond)
		}
		doomed.Close()
	}
	time.Sleep(50 * time.Millisecond) // The fault needs the broker to have seen the hang-up; the test passes either way.
	if _, err := join(survivor, joined.MemberID); err != nil {
		t.Fatal(err)
	}
	// Now nobody is heard from again.
	for len(broker.Cluster().GroupInfo("g").Members) > 0 {
		if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
			t.Fatalf("%d members have outlived their sessions", len(broker.Cluster().GroupInfo("g").Members))
		}
	}
}
