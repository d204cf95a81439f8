package admin

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const maxLineBytes = 32 << 20

// eachLine passes on every line that is not blank, without its ending or a byte order mark.
// The line is valid only during the call.
func eachLine(input io.Reader, use func(number int64, line []byte) error) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, 256<<10), maxLineBytes)
	number := int64(1)
	// After a failed read the scanner still yields what it has, which may be half a line.
	for ; scanner.Scan() && scanner.Err() == nil; number++ {
		line := scanner.Bytes()
		if number == 1 && startsAsUTF16(line) {
			return errors.New("the input is UTF-16, and JSON Lines must be UTF-8; convert it with `iconv -f UTF-16 -t UTF-8`")
		}
		// Files that were joined with cat have a mark at each joint.
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		if len(bytes.Trim(line, " \t\r")) == 0 {
			continue
		}
		if err := use(number, line); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB; the input needs one event on each line", number, maxLineBytes>>20)
	}
	return scanner.Err()
}

// startsAsUTF16 wants a zero byte beside the mark, so that a line of arbitrary bytes can still be sent as poison.
func startsAsUTF16(line []byte) bool {
	if len(line) < 4 {
		return false
	}
	start := string(line[:4])
	return (start[:2] == "\xff\xfe" && start[3] == 0) || start[:3] == "\xfe\xff\x00" || start == "{\x00\"\x00" || start == "\x00{\x00\""
}
