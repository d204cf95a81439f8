package settlement

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/propagation"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

var partnerClient = &http.Client{
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 1024, IdleConnTimeout: 30 * time.Second},
	// A redirect would send the money's details somewhere that nobody configured.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// pay asks the partner for an instruction's transfer, and answers with the payout's new status.
func (p *payouts) pay(ctx context.Context, call worker.Call, e *event) (payoutStatus, error) {
	if err := checkStillPending(ctx, call.DB, e.Payload); err != nil {
		return "", worker.NoEffect(err)
	}
	response, err := p.post(ctx, call.IdempotencyKey, transferOf(e.Payload))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	// Reading the body lets the connection be used again. The status alone is the answer.
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	return readAnswer(response.StatusCode, retryAfter(response.Header.Get("Retry-After")), call.InDoubt)
}

func checkStillPending(ctx context.Context, db worker.DB, m Movement) error {
	var stored *payout
	row, err := books.New(db).FindPayout(ctx, m.OrderID)
	if err == nil {
		facts := Movement{OrderID: m.OrderID, MerchantID: row.MerchantID, Currency: row.Currency, Amount: row.Amount}
		stored = &payout{facts, payoutStatus(row.Status)}
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return worker.Unavailable(fmt.Errorf("reading the payout: %w", err))
	}
	return stored.checkPending(m)
}

func (p *payouts) post(ctx context.Context, idempotencyKey string, t transfer) (*http.Response, error) {
	body, err := json.Marshal(t)
	if err != nil {
		return nil, worker.NoEffect(worker.Permanent(err))
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return nil, worker.NoEffect(worker.Permanent(err))
	}
	// Otherwise net/http sends it again by itself when a reply is lost, and the engine never learns of the doubt.
	request.GetBody = nil
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", idempotencyKey)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))

	response, err := partnerClient.Do(request)
	if err == nil {
		return response, nil
	}
	// Unwrapped, since the outer error quotes the URL, which may hold a secret.
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("calling the partner: %w", outer.Err)
	}
	if !connected.Load() {
		err = worker.NoEffect(err)
	}
	return nil, err
}

// readAnswer turns an HTTP status into the payout's, or into an error of the right class.
func readAnswer(code int, delay time.Duration, inDoubt bool) (payoutStatus, error) {
	err := fmt.Errorf("the partner answered %d %s", code, http.StatusText(code))
	refused := code == http.StatusPaymentRequired || code == http.StatusUnprocessableEntity
	switch {
	case code/100 == 2:
		return payoutPaid, nil
	case refused && inDoubt:
		return "", worker.Permanent(fmt.Errorf("%w, but an earlier attempt may have paid, so the money stays reserved", err))
	case refused:
		return payoutFailed, nil
	case code == http.StatusTooManyRequests:
		return "", worker.NoEffect(worker.RetryAfter(delay, err))
	case code == http.StatusRequestTimeout, code == http.StatusConflict, code/100 == 5:
		return "", worker.RetryAfter(delay, err)
	case code/100 == 4:
		return "", worker.NoEffect(worker.Permanent(err))
	}
	return "", worker.Permanent(err)
}

// retryAfter reads seconds or a date. It is zero, which leaves the delay to the schedule, for anything else.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
