// Package registry reads Avro values through Schema Registry with Confluent's serde, and tells
// a registry that is down from a record that is bad.
package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rest"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/hamba/avro/v2"

	"example.com/onceward/worker"
)

// Reader is safe for concurrent use. It keeps each schema once fetched, so an outage delays only new ones.
type Reader struct {
	serde *avrov2.Deserializer
	// parsed maps a schema's id to its avro.Schema.
	parsed sync.Map
}

// NewReader makes no request. The config holds the URL, and the credentials if there are any.
func NewReader(config schemaregistry.Config) (*Reader, error) {
	// The client takes no context and would sleep between retries. The engine retries without blocking.
	config.MaxRetries, config.ConnectionTimeoutMs, config.RequestTimeoutMs = 0, 3000, 3000
	client, err := schemaregistry.NewClient(&config)
	if err != nil {
		return nil, err
	}
	settings := avrov2.NewDeserializerConfig()
	settings.SubjectNameStrategyType = serde.TopicNameStrategyType
	deserializer, err := avrov2.NewDeserializer(classifying{client}, serde.ValueSerde, settings)
	return &Reader{serde: deserializer}, err
}

// prefixBytes is the length of a zero byte and a schema's id.
const prefixBytes = 5

// Read decodes the record's value with its writer's schema. Return its error from Domain.Decode as it is.
func Read[T any](r *Reader, record *worker.Record, into *T) error {
	// The serde accepts an empty value, and panics on a short one.
	if len(record.Value) < prefixBytes || record.Value[0] != serde.MagicByteV0 {
		return errors.New("the value does not start with a zero byte and a schema id")
	}
	if err := r.serde.DeserializeInto(record.Topic, record.Value, into); err != nil {
		return err
	}
	return r.checkWhole(record)
}

// checkWhole refuses a value that ends early, whose missing fields the serde would leave at zero.
func (r *Reader) checkWhole(record *worker.Record) error {
	schema, err := r.writerSchema(record)
	if err != nil {
		return err
	}
	value := avro.NewReader(nil, 0).Reset(record.Value[prefixBytes:])
	if value.ReadNext(schema); value.Error != nil {
		return fmt.Errorf("the value is cut short: %w", value.Error)
	}
	return nil
}

func (r *Reader) writerSchema(record *worker.Record) (avro.Schema, error) {
	id := int(binary.BigEndian.Uint32(record.Value[1:]))
	known, _ := r.parsed.Load(id)
	if schema, ok := known.(avro.Schema); ok {
		return schema, nil
	}
	info, err := r.serde.Client.GetBySubjectAndID(record.Topic+"-value", id)
	if err != nil {
		return nil, err
	}
	// The serde has left the schema's references in the parser's cache.
	schema, err := avro.Parse(info.Schema)
	if err == nil {
		r.parsed.Store(id, schema)
	}
	return schema, err
}

// classifying marks the errors of the two requests that the deserializer makes. Any other error is the record's.
type classifying struct{ schemaregistry.Client }

func (c classifying) GetBySubjectAndID(subject string, id int) (schemaregistry.SchemaInfo, error) {
	schema, err := c.Client.GetBySubjectAndID(subject, id)
	return schema, classify(err)
}

func (c classifying) GetSchemaMetadataIncludeDeleted(subject string, version int, deleted bool) (schemaregistry.SchemaMetadata, error) {
	schema, err := c.Client.GetSchemaMetadataIncludeDeleted(subject, version, deleted)
	return schema, classify(err)
}

// The registry's own codes. A bare 404 is a wrong URL, which is no fault of the record.
const (
	subjectNotFound = 40401
	versionNotFound = 40402
	schemaNotFound  = 40403
)

func classify(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("asking the schema registry: %w", err)
	if answer, ok := errors.AsType[*rest.Error](err); ok {
		switch answer.Code {
		case subjectNotFound, versionNotFound, schemaNotFound:
			// A replica may be behind, so the record gets its retries before it is dead.
			return worker.Transient(err)
		}
	}
	return worker.Unavailable(err)
}
