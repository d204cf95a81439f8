package settlement

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"example.com/onceward/worker"
)

// A payout takes two events. The request reserves the money and emits the instruction, whose call pays it out.
const (
	typePayoutRequested  = "payout.requested"
	typePayoutInstructed = "payout.instructed"
)

func isPayout(eventType string) bool {
	return eventType == typePayoutRequested || eventType == typePayoutInstructed
}

// decodePayout reads a request or an instruction. The payout's id stands in the Movement's OrderID, as in the ledger.
func decodePayout(record *worker.Record) (event, error) {
	var doc document
	if err := doc.read(record.Value); err != nil {
		return event{}, err
	}
	var idErr, payoutErr error
	e := event{Type: doc[fieldType].text}
	e.ID, idErr = doc.id(fieldEventID)
	e.AggregateID, payoutErr = doc.id(fieldPayoutID)
	err := cmp.Or(doc.checkVersion(), idErr, payoutErr, doc.readMovement(&e))
	e.Content = payoutContent(e.Type, e.Payload)
	return e, err
}

func payoutContent(eventType string, m Movement) []byte {
	return worker.Fields(eventType, m.OrderID, m.MerchantID, strconv.FormatInt(m.Amount, 10), m.Currency)
}

// transfer is what the partner is asked to do.
type transfer struct {
	PayoutID   string `json:"payout_id"`
	MerchantID string `json:"merchant_id"`
	Amount     int64  `json:"amount"`
	Currency   string `json:"currency"`
}

func transferOf(m Movement) transfer { return transfer{m.OrderID, m.MerchantID, m.Amount, m.Currency} }

// instructionIDs is the namespace of the ids of instructions. It is part of the stored format.
var instructionIDs = uuid.MustParse("6f6e6365-7761-4264-8f70-61796f757473")

// instruct emits the instruction for a request. Its id follows from the payout, so a restore cannot make a second one.
func instruct(tx *worker.Tx, request *event, topic string) error {
	m := request.Payload
	value, err := json.Marshal(struct {
		EventID string `json:"event_id"`
		Type    string `json:"type"`
		transfer
		OccurredAt time.Time `json:"occurred_at,omitzero"`
	}{uuid.NewSHA1(instructionIDs, payoutContent(typePayoutInstructed, m)).String(), typePayoutInstructed, transferOf(m), request.Time.UTC()})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", typePayoutInstructed, err)
	}
	tx.Emit(request, worker.Message{Topic: topic, Key: []byte(m.OrderID), Value: value})
	return nil
}
