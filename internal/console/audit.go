package console

import (
	"encoding/json"

	"github.com/google/uuid"

	"example.com/onceward/worker/admin"
)

func (r *request) audit() error {
	page, err := r.page()
	if err != nil {
		return err
	}
	filter := admin.AuditFilter{Action: admin.Action(r.FormValue("action")), Operator: r.FormValue("operator")}
	entries, err := r.admin.Audit(r.Context(), filter, page)
	if err != nil {
		return err
	}
	return r.show("audit", entries)
}

// subject is the page of what an audit entry is about.
type subject struct{ Noun, Path string }

// subjectOf is nil unless the entry is about one run or one letter.
func subjectOf(entry admin.AuditEntry) *subject {
	var detail struct {
		Run, Letter *uuid.UUID
		Letters     []uuid.UUID
	}
	_ = json.Unmarshal(entry.Detail, &detail) // A detail of another shape gets no link.
	switch {
	case detail.Run != nil:
		return &subject{"run", "/runs/" + detail.Run.String()}
	case detail.Letter != nil:
		return &subject{"letter", "/letters/" + detail.Letter.String()}
	case len(detail.Letters) == 1:
		return &subject{"letter", "/letters/" + detail.Letters[0].String()}
	}
	return nil
}
