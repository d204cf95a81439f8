package console

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/onceward/worker/admin"
)

// period is a stretch of time that the chart can show.
type period struct {
	Name       string
	span       time.Duration
	buckets    int
	timeLayout string
}

var periods = []period{
	{"1h", time.Hour, 60, "15:04"},
	{"6h", 6 * time.Hour, 72, "15:04"},
	{"24h", 24 * time.Hour, 48, "15:04"},
	{"7d", 7 * 24 * time.Hour, 56, "Jan 2 15:04"},
}

type overviewPage struct {
	Status  admin.Diagnosis
	Waiting admin.Overview
	Summary admin.Summary
	// Unlisted counts the causes that the page leaves out.
	Unlisted int
	Flow     []segment
	Chart    chart
	Period   period
	Periods  []period
}

func (r *request) overview() error {
	chosen := slices.IndexFunc(periods, func(p period) bool { return p.Name == r.FormValue("period") })
	page := overviewPage{Periods: periods, Period: periods[max(chosen, 0)]}
	var buckets []admin.Bucket
	// Side by side, since the diagnosis waits for Kafka and the others scan.
	reads, ctx := errgroup.WithContext(r.Context())
	reads.Go(func() (err error) {
		page.Status, err = r.diagnose(ctx)
		return err
	})
	reads.Go(func() (err error) {
		if page.Waiting, err = r.admin.Overview(ctx); err != nil {
			return err
		}
		if buckets, err = r.admin.Failures(ctx, page.Period.span, page.Period.buckets); err != nil {
			return err
		}
		page.Summary, err = r.admin.Summary(ctx, admin.Filter{})
		return err
	})
	if err := reads.Wait(); err != nil {
		return err
	}
	const listed = 5
	if causes := page.Summary.Causes; len(causes) > listed {
		page.Summary.Causes, page.Unlisted = causes[:listed], len(causes)-listed+page.Summary.MoreCauses
	}
	page.Chart = drawFailures(buckets, page.Period.timeLayout)
	s := page.Status
	page.Flow = meter(share{"applied", s.Applied}, share{"duplicate", s.Duplicate}, share{"ignored", s.Ignored},
		share{"waiting", s.Waiting - s.Held}, share{"held", s.Held}, share{"dead", s.Dead}, share{"discarded", s.Discarded})
	return r.show("overview", page)
}

// kafkaPatience is short because this is the page that people open during an outage.
const kafkaPatience = 3 * time.Second

// diagnose makes do with what Postgres knows if Kafka is slow to answer.
func (r *request) diagnose(ctx context.Context) (admin.Diagnosis, error) {
	brief, cancel := context.WithTimeout(ctx, kafkaPatience)
	defer cancel()
	// Any other failure comes again below.
	if status, _ := r.admin.Status(brief); status.KafkaError != "" {
		return admin.Diagnosis{Status: status}, nil
	}
	return r.admin.Diagnose(ctx)
}

func (r *request) verify() error {
	verification, err := r.admin.Verify(r.Context())
	if err != nil {
		return err
	}
	return r.show("verify", verification)
}
