package plaintext

import "testing"

func TestNothingThatSteersGetsThrough(t *testing.T) {
	const text = "é\x1b[2J\u202e\xff\r\n\t\x00"
	if got, want := Line(text), `é\x1b[2J\u202e`+"\ufffd"+`\r\n\t\x00`; got != want {
		t.Errorf("Line gave %q, want %q", got, want)
	}
	if got, want := Block(text), `é\x1b[2J\u202e`+"\ufffd"+`\r`+"\n\t"+`\x00`; got != want {
		t.Errorf("Block gave %q, want %q", got, want)
	}
}

func TestShortenCutsBetweenCharacters(t *testing.T) {
	for text, want := range map[string]string{"ééé": "ééé", "éééé": "éé…"} {
		if got := Shorten(text, 3); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
