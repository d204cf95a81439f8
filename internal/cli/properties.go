package cli

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/onceward/worker/kafkaconf"
)

var (
	// A key of any other shape is not quoted in errors: it may be a piece of a wrapped secret.
	propertyName = regexp.MustCompile(`^([a-z_]{1,30}|[a-zA-Z][a-zA-Z0-9_]{0,19}(\.[a-zA-Z0-9_]{1,20})+)$`)
	secretName   = regexp.MustCompile(`password|passphrase|secret|token|key|config|extensions|user`)
)

// loadProperties merges the file and the -X flags. For the brokers, -X wins over the setting, and that over the file.
func (s *settings) loadProperties(brokersGiven bool) error {
	merged := map[string]string{}
	takeBrokers := func(wins bool) {
		for _, alias := range []string{"metadata.broker.list", "bootstrap.servers"} {
			if brokers, ok := merged[alias]; ok && wins {
				s.engine.Kafka.Brokers = brokers
			}
			delete(merged, alias)
		}
	}
	if s.kafkaConfig != "" {
		fromFile, err := readProperties(s.kafkaConfig)
		if err != nil {
			return fmt.Errorf("ONCEWARD_KAFKA_CONFIG: %w", err)
		}
		if len(fromFile) == 0 {
			s.engine.Logger.Warn("the file that ONCEWARD_KAFKA_CONFIG names holds no property")
		}
		maps.Copy(merged, fromFile)
		takeBrokers(!brokersGiven)
	}
	for _, property := range s.properties {
		name, value, ok := strings.Cut(property, "=")
		if name = strings.TrimSpace(name); !ok || !propertyName.MatchString(name) {
			return errors.New("-X takes a librdkafka property as key=value, such as security.protocol=ssl")
		}
		merged[name] = value
	}
	takeBrokers(true)
	own, notes, err := kafkaconf.FromJava(merged)
	if err != nil {
		return fmt.Errorf("ONCEWARD_KAFKA_CONFIG or -X: %w", err)
	}
	for _, note := range notes {
		s.engine.Logger.Info(note)
	}
	s.engine.Kafka.Properties = own
	return nil
}

func readProperties(path string) (map[string]string, error) {
	raw, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		// The "path" may be the file's content, put in the variable by mistake.
		return nil, fmt.Errorf("cannot read the file it names: %w", pathErr.Err)
	}
	if raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err != nil {
		return nil, err
	}
	// Expansion would rewrite a password that holds ${.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The loader ends a value at a backslash before CRLF, where Java goes on.
	file, err := loader.LoadBytes(bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, errors.New(`not a properties file: write key=value lines, and each backslash as \\`)
	}
	read := map[string]string{}
	for i, name := range file.Keys() {
		value, _ := file.Get(name)
		value = strings.TrimSpace(value)
		switch {
		case !propertyName.MatchString(name), value == "" && !strings.Contains(name, "."):
			return nil, fmt.Errorf("entry %d of the file is not key=value; is it UTF-8, with one property on each line?", i+1)
		case strings.ContainsRune(value, '\uFFFD'):
			return nil, fmt.Errorf("the value of %s is not UTF-8", name)
		}
		read[name] = value
	}
	return read, nil
}

// checkProperties lets librdkafka judge the properties, on clients that have no broker to dial.
func checkProperties(settings kafkaconf.Settings, group string) error {
	if len(settings.Properties) == 0 {
		return nil
	}
	settings.Brokers = ""
	producer, err := kafka.NewProducer(settings.Producer())
	if err == nil {
		producer.Close()
		var consumer *kafka.Consumer
		if consumer, err = kafka.NewConsumer(settings.Member(group)); err == nil {
			return consumer.Close()
		}
	}
	message := err.Error()
	for name, value := range settings.Properties {
		if value != "" && secretName.MatchString(name) {
			message = strings.ReplaceAll(message, `"`+value+`"`, "(hidden)")
		}
	}
	return fmt.Errorf("ONCEWARD_KAFKA_CONFIG or -X: %s", message)
}
