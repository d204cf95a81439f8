package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/onceward/worker/admin"
)

// value is one setting's place, with the way to read it. set's errors say what was expected.
type value struct {
	set func(text string) error
	// shown is the default, for help.
	shown string
}

func parsed[T any](target *T, shown string, parse func(string) (T, error), expected string) value {
	return value{shown: shown, set: func(text string) error {
		result, err := parse(text)
		if err != nil {
			return fmt.Errorf("expected %s", expected)
		}
		*target = result
		return nil
	}}
}

func text[T ~string](target *T) value {
	return value{shown: string(*target), set: func(text string) error {
		*target = T(text)
		return nil
	}}
}

// off as a setting's value turns its feature off. An empty variable cannot: it counts as unset.
const off = "off"

func textOrOff(target *string) value {
	return value{shown: *target, set: func(text string) error {
		if *target = text; strings.EqualFold(text, off) {
			*target = ""
		}
		return nil
	}}
}

func choice[T ~string](target *T, options ...T) value {
	return parsed(target, string(*target), func(text string) (T, error) {
		if option := T(strings.ToLower(text)); slices.Contains(options, option) {
			return option, nil
		}
		return "", errors.ErrUnsupported
	}, fmt.Sprint("one of ", options))
}

func integer(target *int) value {
	return parsed(target, strconv.Itoa(*target), strconv.Atoi, "a whole number")
}

func number(target *float64) value {
	return parsed(target, fmt.Sprint(*target), func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }, "a number such as 1.5")
}

func duration(target *time.Duration) value {
	return parsed(target, target.String(), admin.ParseDuration, "a duration such as 500ms, 30s, 5m, 12h or 30d")
}

func durations(target *[]time.Duration) value {
	return parsed(target, "", func(text string) ([]time.Duration, error) {
		var all []time.Duration
		for _, item := range splitList(text) {
			d, err := admin.ParseDuration(item)
			if err != nil {
				return nil, err
			}
			all = append(all, d)
		}
		return all, nil
	}, "durations such as 10s,30s,2m")
}

func list(target *[]string) value {
	return value{shown: strings.Join(*target, ","), set: func(text string) error {
		*target = splitList(text)
		return nil
	}}
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
