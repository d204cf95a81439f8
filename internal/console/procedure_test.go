//go:build browser

package console_test

import (
	"fmt"
	"testing"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// stageIncident leaves 148 dead letters of four causes, and 20 events held behind the largest.
func stageIncident(s site) {
	var events []event
	add := func(n, firstKey int, fail testdomain.Failure) {
		for i := range n {
			seq := int64(len(events))
			events = append(events, event{
				ID: fmt.Sprint("pay-", 1000+seq), Key: fmt.Sprint("order-", firstKey+i), Type: "payment", Seq: seq, Amount: 500 + seq*7919%9000, Fail: fail,
			})
		}
	}
	add(600, 1000, "")
	add(120, 2000, testdomain.Permanent)
	add(20, 2000, "")
	add(24, 3000, testdomain.Transient)
	add(3, 4000, testdomain.Panic)
	s.Send(append(append(events, events[:45]...), event{ID: "pay-2000", Key: "order-5000", Type: "payment", Amount: -1250})...)
	s.Await(admin.Counts{Applied: 600, Duplicate: 45, Dead: 148, Waiting: 20, Held: 20})
	// Spread over the last hour, as the chart would show a real one.
	s.Exec(`UPDATE onceward_inbox SET (failed_at, first_dead_at, parked_at) = (SELECT at, at, at FROM (SELECT now() - interval '1 minute' *
		CASE error_class WHEN 'permanent' THEN 2 + 22 * power(source_offset % 97 / 97.0, 0.5) * (0.7 + source_offset % 7 / 20.0)
		ELSE 3 + source_offset * 37 % 53 END AS at) spread) WHERE state = 'dead'`)
}

func TestFromAlertToVerifiedRecovery(t *testing.T) {
	s := serve(rig.New(t, ledger(), rig.With(func(c *worker.Config) { c.Group, c.Topics = "ledger", []string{"payments"} })), named(t))
	b := openBrowser(t)
	signInAgain := func(token, path string) {
		b.click("Sign out")
		b.sees("Your own token")
		b.open(s.base + path)
		b.fill("token", token+"\r")
	}

	t.Log("The link signs in, and leaves no token in the address bar.")
	b.open(s.URL)
	b.shoot("sign-in")
	b.open("about:blank")
	b.open(s.URL + "#token=" + onCall)
	b.sees("Nothing read yet", "No dead letters")
	b.await(`location.hash === ""`)
	b.shoot("empty")

	t.Log("The growth shows without a reload.")
	s.Start()
	stageIncident(s)
	b.sees("Dead letters 148", "Held keys 20", "has no settlement account", "7,330.99 EUR at stake")
	b.await(`document.querySelectorAll(".chart rect").length > 20`)
	b.shoot("overview")
	b.click("Theme")
	b.await(`getComputedStyle(document.body).colorScheme === "dark"`)
	b.shoot("overview-dark")
	b.click("Theme")
	b.resize(400, 800)
	b.shoot("overview-narrow")
	b.resize(1360, 900)
	b.press("?")
	b.sees("Keyboard shortcuts")
	b.shoot("shortcuts")

	t.Log("Group by cause. A dry run fails before the fix and passes after it.")
	b.press("gc")
	b.sees("148 dead letters, holding 20 events")
	b.shoot("causes")
	b.click("Dry run", "settlement account")
	b.sees("120 would fail again")
	b.shoot("dry-run-failing")
	s.heal(testdomain.Permanent)
	b.click("Back to the list")
	b.sees("All that match")
	b.shoot("letters")
	b.click("Dry run")
	b.sees("None would fail", "applied 120")
	b.shoot("dry-run")
	s.Await(admin.Counts{Applied: 600, Duplicate: 45, Dead: 148, Waiting: 20, Held: 20})

	t.Log("Replay a sample, then the rest, with live progress and a report.")
	b.click("Replay a sample")
	b.sees("Replay 10 dead letters?", "A sample of the 120", "has no settlement account")
	b.shoot("confirm")
	b.click("Replay 10 dead letters")
	b.sees("10 of 10 settled", "The books are right")
	b.click("Replay the rest")
	b.sees("Replay 110 dead letters?")
	b.fill("reason", "Accounts were opened")
	// The pause keeps the run from ending before a slow browser has seen it begin.
	_, err := s.Admin.Pause(t.Context(), "")
	s.Must(err)
	b.fill("rate", "20\r")
	b.sees("Cancel the run")
	b.await(`window.samePage = true`)
	_, err = s.Admin.Resume(t.Context(), "")
	s.Must(err)
	b.await(`document.querySelector("[data-share=applied]").innerText > 20`)
	b.shoot("progress")
	b.sees("110 of 110 settled", "Money moved", "The books are right")
	b.await(`window.samePage`)
	b.shoot("report")
	s.Await(admin.Counts{Applied: 740, Duplicate: 45, Dead: 28})

	t.Log("Find an event, edit it, and have a second operator approve.")
	b.press("/")
	// chromedp types the slash too, whatever the page does with the key.
	b.await(`document.activeElement.id === "find" && (document.activeElement.select(), true)`)
	b.press("pay-2000\r")
	b.sees("With this event id")
	b.shoot("find")
	b.press("j\r")
	b.sees("Failed attempts", "is negative")
	b.click("Edit")
	b.fill("value", string(event{ID: "pay-2000", Key: "order-5000", Type: "payment", Amount: 1250}.JSON()))
	b.click("Preview the changes")
	b.await(`document.querySelector(".diff del mark")?.innerText === "-"`)
	b.shoot("edit")
	b.fill("reason", "The producer got the sign wrong\r")
	b.sees("A second operator must approve")
	signInAgain(approver, "/")
	b.sees("1 edit awaiting approval")
	b.click("Review")
	b.click("pay-2000")
	b.fill("reason", "Matches the invoice\r")
	b.shoot("letter")
	b.click("Approve")
	b.sees("Reviewed by approver")
	b.click("Replay")
	b.click("Replay 1 dead letter")
	b.sees("Money moved 12.50 EUR")

	t.Log("Discard two ticked letters.")
	b.open(s.base + "/letters?class=bug")
	b.press("jxjx")
	b.sees("2 ticked")
	b.click("Discard")
	b.sees("Discard 2 dead letters?", "cannot be undone")
	b.fill("reason", "Test orders\r")
	b.sees("Discarded 2 dead letters")
	b.shoot("outcome")
	b.click("Verify the books")
	b.sees("741 applied", "25 dead, 2 discarded", "The books are right")
	b.shoot("verify")

	t.Log("An auditor's link replaces the session, and shows the record of it all.")
	b.open(s.base + "/audit#token=" + auditor)
	b.sees("read-only", "Accounts were opened", "The producer got the sign wrong", "Matches the invoice", "Test orders")
	b.shoot("audit")
	b.press("gr")
	b.sees("Every run", "Accounts were opened")
	b.shoot("runs")
	b.open(s.base + "/letters?class=bug")
	b.press("j\r")
	b.sees("nil map", "Stack")
	b.click("Theme")
	b.shoot("letter-dark")
	s.Await(admin.Counts{Applied: 741, Duplicate: 45, Dead: 25, Discarded: 2})
}
