package plaintext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// JSON makes a line of compact JSON safe for a terminal without changing what it means.
// JSON itself escapes only the C0 controls.
func JSON(encoded []byte) string {
	var line strings.Builder
	line.Grow(len(encoded))
	for _, r := range string(encoded) {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	return line.String()
}
