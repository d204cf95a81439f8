package console

import (
	"encoding/json"
	"io"

	"example.com/onceward/worker/admin"
)

// runView is a run with its progress laid out.
type runView struct {
	admin.Run
	Meter []segment
	// Report is nil while the run goes on, unless it was asked for: it scans whole tables.
	Report *admin.Report
}

func viewRun(run admin.Run) runView {
	return runView{Run: run, Meter: meter(share{"applied", run.Applied}, share{"duplicate", run.Duplicate}, share{"ignored", run.Ignored},
		share{"failed", run.Failed}, share{"excluded", run.Excluded}, share{"pending", run.Pending})}
}

// Settled counts the letters whose outcome is known.
func (v runView) Settled() int64 { return v.Selected - v.Pending }

func (r *request) runs() error {
	page, err := r.page()
	if err != nil {
		return err
	}
	runs, err := r.admin.Runs(r.Context(), page)
	if err != nil {
		return err
	}
	views := admin.Paged[runView]{Next: runs.Next}
	for _, run := range runs.Items {
		views.Items = append(views.Items, viewRun(run))
	}
	return r.show("runs", views)
}

func (r *request) run() error {
	id, err := r.pathID("id")
	if err != nil {
		return err
	}
	run, err := r.admin.Run(r.Context(), id)
	if err != nil {
		return err
	}
	if !run.Done() && !r.Form.Has("report") {
		return r.show("run", viewRun(run))
	}
	report, err := r.admin.Report(r.Context(), id)
	if err != nil {
		return err
	}
	page := viewRun(report.Run)
	page.Report = &report
	return r.show("run", page)
}

func (r *request) cancelRun() error {
	id, err := r.pathID("id")
	if err != nil {
		return err
	}
	if _, err := r.admin.CancelRun(r.Context(), id, r.PostFormValue("reason")); err != nil {
		return err
	}
	return r.redirect("/runs/" + id.String())
}

func (r *request) downloadReport() error {
	id, err := r.pathID("id")
	if err != nil {
		return err
	}
	format := admin.Format(r.PathValue("format"))
	if format != admin.FormatCSV && format != admin.FormatJSON {
		return errNoSuchPage
	}
	report, err := r.admin.Report(r.Context(), id)
	if err != nil {
		return err
	}
	name := "replay-" + id.String() + "." + string(format)
	if format == admin.FormatCSV {
		return r.download(name, csvType, func(w io.Writer) error { return r.admin.WriteReportCSV(r.Context(), w, report) })
	}
	return r.download(name, "application/json", func(w io.Writer) error { return json.NewEncoder(w).Encode(report) })
}
