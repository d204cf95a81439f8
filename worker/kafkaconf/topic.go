package kafkaconf

import (
	"fmt"
	"regexp"
)

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopic reports why Kafka would refuse a topic name.
func CheckTopic(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%q is not a topic name: use up to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}
