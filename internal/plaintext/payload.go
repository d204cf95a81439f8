package plaintext

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// IsBinary is also true of valid UTF-8 with control bytes in it, as Avro and Protobuf often are.
func IsBinary(value []byte) bool {
	return !utf8.Valid(value) || slices.ContainsFunc(value, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

// LayOut gives each field of JSON a line. It changes only white space, so repeated fields and large numbers show as they are.
// Anything else comes back as it is, and so does a large or deep value: indentation grows with the square of the depth.
func LayOut(value []byte) (text string, laidOut bool) {
	const maxBefore, maxAfter = 4 << 10, 64 << 10
	var lines bytes.Buffer
	if len(value) > maxBefore || json.Indent(&lines, bytes.TrimSpace(value), "", "  ") != nil || lines.Len() > maxAfter {
		return string(value), false
	}
	return lines.String(), true
}

// ForDiff writes the whole of two payloads in one form, as lines. They differ if the payloads do: an approver must see every change.
func ForDiff(original, edited []byte) (before, after string) {
	if IsBinary(original) || IsBinary(edited) {
		return hex.Dump(original), hex.Dump(edited)
	}
	before, beforeLaidOut := LayOut(original)
	after, afterLaidOut := LayOut(edited)
	if !beforeLaidOut || !afterLaidOut || before == after {
		before, after = string(original), string(edited)
	}
	return before + "\n", after + "\n"
}
