package cli

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/onceward/worker/admin"
)

// isBinary is also true of valid UTF-8 with control bytes in it, as Avro and Protobuf often are.
func isBinary(value admin.Bytes) bool {
	return !value.IsText() || slices.ContainsFunc(value, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

func payloadText(value admin.Bytes) string {
	switch {
	case value == nil:
		return "(null)"
	case len(value) == 0:
		return "(empty)"
	case isBinary(value):
		return hex.Dump(value)
	}
	return string(value)
}

// fieldLines gives each field of JSON a line, changing only white space. It is empty for anything else,
// and for a large value, whose indentation could grow with the square of its depth.
func fieldLines(value []byte) string {
	var lines bytes.Buffer
	if len(value) > 4<<10 || json.Indent(&lines, bytes.TrimSpace(value), "", "  ") != nil {
		return ""
	}
	return lines.String() + "\n"
}

// payloadDiff is a unified diff of the whole of both values: an approver must see every change.
func payloadDiff(original, edited admin.Bytes) string {
	before, after := string(original)+"\n", string(edited)+"\n"
	if isBinary(original) || isBinary(edited) {
		before, after = hex.Dump(original), hex.Dump(edited)
	} else if fieldsBefore, fieldsAfter := fieldLines(original), fieldLines(edited); fieldsBefore != "" && fieldsAfter != "" && fieldsBefore != fieldsAfter {
		before, after = fieldsBefore, fieldsAfter
	}
	return strings.TrimPrefix(udiff.Unified("original", "edit", before, after), "--- original\n+++ edit\n")
}
