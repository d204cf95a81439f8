package cause

import "testing"

func TestPattern(t *testing.T) {
	for message, want := range map[string]string{
		"":                              "",
		"merchant 4017 has no account.": "merchant # has no account.",
		"refund of -12.50 exceeds payment pay_8f3a: left 0":          "refund of # exceeds payment #: left #",
		`event id "deadbeef" was first seen with "a \"b\" c"`:        `event id "#" was first seen with "#"`,
		"order 019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57 is gone":         "order # is gone",
		"dial tcp 10.0.0.7:5432: refused at 2026-01-31T09:00:00Z":    "dial tcp #: refused at #",
		`violates check constraint "amount_check1" (SQLSTATE 23514)`: `violates check constraint "amount_check1" (SQLSTATE 23514)`,
		`unknown type "order.split" in orders/3@17`:                  `unknown type "order.split" in orders/#`,
		`naïve - "unclosed 7`:                                        `naïve - "unclosed #`,
	} {
		if got := Pattern(message); got != want {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
}

func TestIDGoesByClassAndPattern(t *testing.T) {
	id := ID("permanent", "merchant 1 is closed")
	if id != ID("permanent", "merchant m-22 is closed") || id == ID("transient", "merchant 1 is closed") || id == ID("permanent", "merchant 1 is new") {
		t.Error("the id does not follow the class and the pattern")
	}
}
