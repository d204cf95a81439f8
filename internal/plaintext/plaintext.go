// Package plaintext prepares text from records and errors for people to read, in a terminal or on a page.
package plaintext

import (
	"fmt"
	"strconv"
	"strings"
)

// Line spells out control and formatting characters as Go does, and replaces invalid UTF-8.
// What is left can neither steer a terminal nor reorder the text around it.
func Line(text string) string { return spell(text, "") }

// Block is Line for text that may keep its line breaks and tabs.
func Block(text string) string { return spell(text, "\n\t") }

func spell(text, kept string) string {
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) || strings.ContainsRune(kept, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Shorten cuts text to at most that many characters, the last of them an ellipsis.
func Shorten(text string, runes int) string {
	if all := []rune(text); len(all) > runes {
		return string(all[:runes-1]) + "…"
	}
	return text
}

// Count writes "1 record" and "2 records".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
