package settlement

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bojanz/currency"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/onceward/worker"
)

// The types of event that move money.
const (
	typePaid     = "order.paid"
	typeRefunded = "order.refunded"
)

// Movement is a payment, a refund or a payout; the event's Type says which. Amount is positive, in minor units.
type Movement struct {
	OrderID, PaymentID, MerchantID, Currency string
	Amount                                   int64
}

type account struct{ merchantID, currency string }

func (m Movement) account() account { return account{m.MerchantID, m.Currency} }

type event = worker.Event[Movement]

// decode reads an event. Beside an error it returns the fields that were sound.
func decode(_ context.Context, record *worker.Record) (event, error) {
	var doc document
	if err := doc.read(record.Value); err != nil {
		return event{}, err
	}
	var (
		e                        event
		idErr, typeErr, orderErr error
	)
	e.ID, idErr = doc.id(fieldEventID)
	e.Type, typeErr = doc.text(fieldType)
	e.AggregateID, orderErr = doc.id(fieldOrderID)

	// The type comes first: another team's event need not have our fields.
	switch e.Type {
	case typePaid, typeRefunded:
	case "order.created", "order.shipped", "order.delivered":
		return e, worker.Ignore
	case "":
		return e, typeErr
	default:
		return e, fmt.Errorf("type %.40q is unknown", e.Type)
	}

	var paymentErr error
	m := &e.Payload
	m.PaymentID, paymentErr = doc.id(fieldPaymentID)
	movementErr := doc.readMovement(&e)
	if err := cmp.Or(doc.checkVersion(), idErr, orderErr, paymentErr, movementErr); err != nil {
		return e, err
	}
	amount := strings.TrimLeft(doc[fieldAmount].text, "0")
	e.Content = worker.Fields(e.Type, m.OrderID, m.PaymentID, m.MerchantID, amount, m.Currency)
	return e, nil
}

// readMovement fills in what orders and payouts have in common, as far as it is sound.
func (d *document) readMovement(e *event) error {
	var merchantErr, amountErr, currencyErr, timeErr error
	m := &e.Payload
	m.OrderID = e.AggregateID
	m.MerchantID, merchantErr = d.id(fieldMerchantID)
	m.Amount, amountErr = d.amount()
	m.Currency, currencyErr = d.currency()
	e.Time, timeErr = d.occurredAt()
	if amountErr == nil && currencyErr == nil {
		e.Amount, e.Currency = m.Amount, m.Currency
	}
	return cmp.Or(merchantErr, amountErr, currencyErr, timeErr)
}

// key is the order or payout id of any well-formed object that has one, so that a faulty event keeps its place.
func key(value []byte) []byte {
	var doc document
	if doc.read(value) != nil {
		return nil
	}
	keyField := fieldOrderID
	if isPayout(doc[fieldType].text) {
		keyField = fieldPayoutID
	}
	id, err := doc.id(keyField)
	if err != nil {
		return nil
	}
	return []byte(id)
}

// text reads a required string that Postgres can store and index.
func (d *document) text(f field) (string, error) {
	switch m := d[f]; {
	case !m.isSet():
		return "", fmt.Errorf("%s is missing", f)
	case m.kind != jsontext.KindString:
		return "", fmt.Errorf("%s must be a string", f)
	case m.text == "":
		return "", fmt.Errorf("%s is empty", f)
	case len(m.text) > worker.MaxIDBytes:
		return "", fmt.Errorf("%s has %d bytes; the limit is %d", f, len(m.text), worker.MaxIDBytes)
	case strings.IndexByte(m.text, 0) >= 0:
		return "", fmt.Errorf("%s holds a NUL", f)
	default:
		return m.text, nil
	}
}

// id reads an id. An integer is the same id as the string of its digits, however many there are.
func (d *document) id(f field) (string, error) {
	if m := &d[f]; m.kind == jsontext.KindNumber && isDigits(strings.TrimPrefix(m.text, "-")) {
		m.kind = jsontext.KindString
	}
	return d.text(f)
}

// amount refuses 12.00 as well as 12.5: whoever writes a decimal point probably means major units.
func (d *document) amount() (int64, error) {
	m := d[fieldAmount]
	if !m.isSet() {
		return 0, fmt.Errorf("%s is missing", fieldAmount)
	}
	amount, err := strconv.ParseInt(m.text, 10, 64)
	if err != nil || amount <= 0 || !isDigits(m.text) {
		return 0, fmt.Errorf("%s must be a whole number of minor units, from 1 to %d", fieldAmount, int64(math.MaxInt64))
	}
	return amount, nil
}

func (d *document) currency() (string, error) {
	text, err := d.text(fieldCurrency)
	if err != nil {
		return "", err
	}
	// The length keeps out letters such as ſ, whose capitals are ASCII.
	code := strings.ToUpper(text)
	if len(text) != len(code) || !currency.IsValid(code) {
		return "", fmt.Errorf("%s %.10q is not an ISO 4217 code", fieldCurrency, text)
	}
	return code, nil
}

func (d *document) checkVersion() error {
	if m := d[fieldVersion]; m.isSet() && m.text != "1" {
		return fmt.Errorf("%s must be 1", fieldVersion)
	}
	return nil
}

func (d *document) occurredAt() (time.Time, error) {
	m := d[fieldOccurredAt]
	if !m.isSet() {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, m.text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s must be an RFC 3339 time such as 2026-03-01T09:30:00Z", fieldOccurredAt)
	}
	return at, nil
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
