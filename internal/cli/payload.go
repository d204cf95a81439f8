package cli

import (
	"encoding/hex"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

func payloadText(value admin.Bytes) string {
	switch {
	case value == nil:
		return "(null)"
	case len(value) == 0:
		return "(empty)"
	case plaintext.IsBinary(value):
		return hex.Dump(value)
	}
	return string(value)
}

func payloadDiff(original, edited admin.Bytes) string {
	before, after := plaintext.ForDiff(original, edited)
	return strings.TrimPrefix(udiff.Unified("original", "edit", before, after), "--- original\n+++ edit\n")
}
