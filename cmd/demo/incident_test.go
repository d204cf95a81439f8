package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/onceward/domain"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker/admin"
)

func TestTheIncidentYieldsToItsPrintedSteps(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	err := withDemo(t.Context(), domain.New(), incidentAttempts, &out, func(ctx context.Context, d *demo) error {
		if err := d.playIncident(ctx); err != nil {
			return err
		}
		if err := d.replayAll(ctx); err != nil {
			return err
		}
		left, err := d.operator.List(ctx, admin.Filter{}, admin.Page{})
		if err != nil || len(left.Items) != 2 {
			return errors.Join(err, fmt.Errorf("a replay should leave the two broken records, and left %+v", left.Items))
		}
		for _, letter := range left.Items {
			if err := d.editOrDiscard(ctx, letter); err != nil {
				return err
			}
		}
		if err := d.replayAll(ctx); err != nil {
			return err
		}
		status, err := d.settle(ctx, joinLines(nil))
		if err != nil {
			return err
		}
		return d.conclude(ctx, expect("only the error page was left out", status.Dead == 0 && status.Waiting == 0 && status.Discarded == 1))
	})
	if err != nil {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestADomainWithoutSamplesStillHasAnIncident(t *testing.T) {
	t.Parallel()
	service := testdomain.New(testdomain.Each)
	service.Samples = nil
	var status admin.Status
	err := withDemo(t.Context(), service, incidentAttempts, t.Output(), func(ctx context.Context, d *demo) (err error) {
		if err = d.playIncident(ctx); err == nil {
			status, err = d.operator.Status(ctx)
		}
		return err
	})
	if err != nil || status.Dead != int64(len(poison)) {
		t.Errorf("%v, with %+v", err, status.Counts)
	}
}

func (d *demo) replayAll(ctx context.Context) error {
	all, err := d.operator.SelectWhere(ctx, admin.Filter{})
	if err != nil {
		return err
	}
	run, err := d.operator.StartRun(ctx, all, admin.RunOptions{})
	if err == nil {
		_, err = d.operator.Follow(ctx, run.ID, nil)
	}
	return err
}

func (d *demo) editOrDiscard(ctx context.Context, letter admin.Letter) error {
	detail, err := d.operator.Show(ctx, letter.ID)
	if err != nil {
		return err
	}
	if bytes.Equal(detail.Value, poison[0]) {
		page, err := d.operator.SelectIn(ctx, admin.ScopeOpen, letter.ID)
		if err == nil {
			_, err = d.operator.Discard(ctx, page, "not an event")
		}
		return err
	}
	whole := append(bytes.Clone(detail.Value), '}')
	_, err = d.operator.Edit(ctx, d.service, admin.EditRequest{Letter: letter.ID, Version: detail.Version, Value: whole, Reason: "cut off"})
	return err
}
