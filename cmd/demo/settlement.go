package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"example.com/onceward/domain/settlement/bank"
	"example.com/onceward/worker"
)

// This file belongs to the example domain. The demo works without it.
func init() { startPartner = startBank }

const payoutRequests = `{"event_id":"x1","type":"payout.requested","payout_id":"accepted","merchant_id":"bike-works","amount":20000,"currency":"EUR"}
{"event_id":"x2","type":"payout.requested","payout_id":"refused","merchant_id":"tea-house","amount":5000,"currency":"GBP"}
{"event_id":"x3","type":"payout.requested","payout_id":"reply-lost","merchant_id":"bakery-lisboa","amount":3000,"currency":"EUR"}`

// startBank serves a bank on loopback, if the domain is one that pays out.
func startBank(spec worker.Spec) *partner {
	i := slices.IndexFunc(spec.Settings, func(s worker.Setting) bool { return s.Name == "payout-url" })
	if i < 0 || spec.Name != "settlement" {
		return nil
	}
	b := &bank.Bank{Decide: func(request bank.Request, _ http.Header) int {
		switch {
		case request.PayoutID == "refused":
			return http.StatusPaymentRequired
		case request.PayoutID == "reply-lost" && request.Attempt == 1:
			return bank.LoseReply
		}
		return http.StatusOK
	}}
	server := httptest.NewServer(b)
	*spec.Settings[i].Value = server.URL
	return &partner{
		close: server.Close,
		play:  func(ctx context.Context, d *demo) ([]worker.Check, error) { return d.playPayouts(ctx, b) },
	}
}

func (d *demo) playPayouts(ctx context.Context, b *bank.Bank) ([]worker.Check, error) {
	fmt.Fprintln(d.out, "\nRequesting 3 payouts from a bank on loopback. It pays one, refuses one, and pays one but hangs up without a reply.")
	status, err := d.settle(ctx, strings.NewReader(payoutRequests))
	if err != nil {
		return nil, err
	}
	d.printCounts(status)
	var outcomes string
	var paid int64
	err = d.db.QueryRow(ctx, `
		SELECT coalesce(string_agg(payout_id || ' ' || status, ', ' ORDER BY payout_id), ''), coalesce(sum(amount) FILTER (WHERE status = 'paid'), 0)
		FROM payouts`).Scan(&outcomes, &paid)
	repeated := slices.ContainsFunc(b.Requests(), func(r bank.Request) bool { return r.PayoutID == "reply-lost" && r.Attempt > 1 })
	return []worker.Check{
		expect("each payout ended as the bank decided", outcomes == "accepted paid, refused failed, reply-lost paid"),
		expect("the call whose reply was lost was made again with the same key", repeated),
		expect("the bank paid what the books say, and no more", b.Paid() == paid),
	}, err
}
