package identity

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/onceward/worker"
)

// CloudEvents reads version 1.0 in binary mode (ce_ headers) and in structured JSON mode. The id is the
// source, a space and the id, alike in both modes. A record with neither a CloudEvents content-type nor
// a ce_specversion header is read as structured, so that `onceward send` can publish such events.
func CloudEvents() Source {
	return func(record *worker.Record) (Envelope, error) {
		mediaType, _, _ := strings.Cut(strings.ToLower(string(record.Header("content-type"))), ";")
		switch mediaType = strings.TrimSpace(mediaType); {
		case mediaType == "application/cloudevents+json":
			return structured(record.Value)
		case strings.HasPrefix(mediaType, "application/cloudevents"):
			return Envelope{}, fmt.Errorf("content-type %.60q is not supported; send one event a record, in JSON or in binary mode", mediaType)
		case record.Header("ce_specversion") == nil:
			return structured(record.Value)
		}
		header := func(name string) string { return string(record.Header("ce_" + name)) }
		return cloudEvent{
			SpecVersion: header("specversion"), ID: header("id"), Source: header("source"), Type: header("type"),
			Subject: header("subject"), Time: header("time"), Data: record.Value,
		}.envelope()
	}
}

type cloudEvent struct {
	SpecVersion string         `json:"specversion"`
	ID          string         `json:"id"`
	Source      string         `json:"source"`
	Type        string         `json:"type"`
	Subject     string         `json:"subject"`
	Time        string         `json:"time"`
	Data        jsontext.Value `json:"data"`
	DataBase64  []byte         `json:"data_base64"`
}

func structured(value []byte) (Envelope, error) {
	var event cloudEvent
	if err := Unmarshal(value, &event); err != nil {
		return Envelope{}, err
	}
	if event.Data.Kind() == jsontext.KindNull {
		event.Data = nil
	}
	if event.DataBase64 != nil {
		if event.Data != nil {
			return Envelope{Type: event.Type}, errors.New("the CloudEvent has both data and data_base64")
		}
		event.Data = event.DataBase64
	}
	return event.envelope()
}

// spaceless frees the space to end the source, so that no two pairs of source and id give one id.
var spaceless = strings.NewReplacer("%", "%25", " ", "%20")

func (e cloudEvent) envelope() (Envelope, error) {
	envelope := Envelope{Type: e.Type, Subject: e.Subject, Data: e.Data, dataOptional: true}
	for _, required := range [][2]string{{"specversion", e.SpecVersion}, {"id", e.ID}, {"source", e.Source}, {"type", e.Type}} {
		if required[1] == "" {
			return envelope, fmt.Errorf("the CloudEvents attribute %q is missing or empty", required[0])
		}
	}
	envelope.ID = spaceless.Replace(e.Source) + " " + e.ID
	if e.SpecVersion != "1.0" {
		return envelope, fmt.Errorf("CloudEvents specversion %.20q is not 1.0", e.SpecVersion)
	}
	if e.Time != "" {
		var err error
		if envelope.Time, err = time.Parse(time.RFC3339, e.Time); err != nil {
			return envelope, fmt.Errorf("CloudEvents time %.40q is not RFC 3339", e.Time)
		}
	}
	return envelope, nil
}
