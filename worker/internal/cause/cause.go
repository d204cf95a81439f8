// Package cause tells which errors are the same error, met by different events.
package cause

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// ID is equal for failures of one class whose messages have one Pattern. It has 48 bits, to be short enough to type.
func ID(class, message string) int64 {
	return int64(xxh3.HashString(class+":"+Pattern(message)) >> 16)
}

// naming are the words that introduce what went wrong, and not to whom.
var naming = []string{"sqlstate", "constraint", "relation", "table", "column", "index", "function", "field", "type"}

// Pattern puts # for each word with a digit in it and for each quoted text, unless it follows a naming word.
func Pattern(message string) string {
	var pattern strings.Builder
	pattern.Grow(len(message))
	for previous := ""; message != ""; {
		token, folded := next(message)
		message = message[len(token):]
		if folded != "" && !slices.ContainsFunc(naming, func(word string) bool { return strings.EqualFold(word, previous) }) {
			pattern.WriteString(folded)
		} else {
			pattern.WriteString(token)
		}
		if token != " " {
			previous = token
		}
	}
	return pattern.String()
}

// next cuts off a quoted text, a word or one other byte. folded is what stands for it, if it may vary between events.
func next(text string) (token, folded string) {
	if text[0] == '"' {
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			return quoted, `"#"`
		}
	}
	end := 0
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			end, folded = i+1, "#"
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '_', c >= 0x80:
			end = i + 1
		// These join the parts of an id, a number or a time, but end no word.
		case c == '-', i > 0 && strings.IndexByte(".:+@", c) >= 0 && (c != ':' || folded != ""):
		default:
			return text[:max(end, 1)], folded
		}
	}
	return text[:max(end, 1)], folded
}
