package console

import (
	"math/big"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/onceward/worker/admin"
)

func TestDiffMarksWhatChanged(t *testing.T) {
	long := strings.Repeat("é", maxShown)
	for name, c := range map[string]struct {
		before, after string
		want          []diffLine
	}{
		"a field": {`{"a":1,"b":-25}`, `{"a":1, "b":25}`, []diffLine{
			{"equal", "{", "", ""}, {"equal", `  "a": 1,`, "", ""}, {"delete", `  "b": `, "-", "25"}, {"insert", `  "b": `, "", "25"}, {"equal", "}", "", ""},
		}},
		"cut-off JSON":           {`{"a":1`, `{"a":1}`, []diffLine{{"delete", `{"a":1`, "", ""}, {"insert", `{"a":1`, "}", ""}}},
		"past what a page shows": {long + "é", long + "è", []diffLine{{"delete", long, "é", ""}, {"insert", long, "è", ""}}},
		"white space":            {`{"a":1}`, `{"a": 1}`, []diffLine{{"delete", `{"a":`, "", "1}"}, {"insert", `{"a":`, " ", "1}"}}},
	} {
		if got, err := diffPayloads([]byte(c.before), []byte(c.after)); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: %.80q, %v", name, got, err)
		}
	}
}

func TestLargePayloadsAreCut(t *testing.T) {
	deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	if shown := showPayload([]byte(deep)); shown.Text != deep || shown.Cut {
		t.Errorf("%d bytes of JSON became %d", len(deep), len(shown.Text))
	}
	if shown := showPayload([]byte(strings.Repeat("a", 10*maxShown))); len(shown.Text) != maxShown || !shown.Cut {
		t.Errorf("%d bytes are shown", len(shown.Text))
	}
}

func TestChartIsToScale(t *testing.T) {
	c := drawFailures([]admin.Bucket{{Dead: 1000, Closed: 500}, {}, {Retrying: 1}}, time.TimeOnly)
	if len(c.Bars) != 3 || c.Total != 1501 || c.Levels[len(c.Levels)-1] != (tick{plotTop, "2,000"}) {
		t.Fatalf("%+v", c)
	}
	dead, closed, lone := c.Bars[0], c.Bars[1], c.Bars[2]
	if dead.Height != (plotBottom-plotTop)/2 || closed.Y+closed.Height != dead.Y || lone.Height < 1 || lone.X+lone.Width > plotRight {
		t.Errorf("%+v", c.Bars)
	}
}

func TestShelfIsBoundedInSizeAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf[int](2, time.Hour)
		ids := []string{s.put(0), s.put(1), s.put(2)}
		expect := func(want ...int) {
			t.Helper()
			var got []int
			for _, id := range ids {
				if value, found := s.get(id); found {
					got = append(got, value)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the shelf holds %v, want %v", got, want)
			}
		}
		expect(1, 2)
		s.take(ids[1])
		expect(2)
		time.Sleep(time.Hour)
		expect()
	})
}

func TestAmountsHaveTheirDigitsGrouped(t *testing.T) {
	for want, a := range map[string]admin.Amount{
		"-0.05 EUR":        {Currency: "EUR", Minor: big.NewInt(-5)},
		"-1,234.56 EUR":    {Currency: "EUR", Minor: big.NewInt(-123456)},
		"1,000,000 JPY":    {Currency: "JPY", Minor: big.NewInt(1000000)},
		"12,345.678 BHD":   {Currency: "BHD", Minor: big.NewInt(12345678)},
		"1,000 points1000": {Currency: "points1000", Minor: big.NewInt(1000)},
	} {
		if got := amount(a); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
