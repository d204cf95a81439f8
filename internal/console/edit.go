package console

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

// draft is the state of the editor.
type draft struct {
	Letter admin.Letter
	// Version is the letter as it was when editing began.
	Version int64
	Text    string
	// Hex is set where a text box would hide or alter some of the payload's bytes.
	Hex       bool
	Previewed bool
	Diff      []diffLine
	Problem   string
}

func (r *request) editor() error {
	detail, err := r.detail()
	if err != nil {
		return err
	}
	value := detail.Payload()
	if len(value) > maxEdited {
		return refusal{http.StatusRequestEntityTooLarge, "The payload is too large for the console's editor. Use onceward dlq edit."}
	}
	d := draft{Letter: detail.Letter, Version: detail.Version, Text: string(value)}
	return r.show("edit", d.keepingBytes())
}

// edit saves the draft or previews it. Whatever goes wrong, the draft comes back as it was typed.
func (r *request) edit() error {
	detail, err := r.detail()
	if err != nil {
		return err
	}
	// A browser sends each line break as CRLF.
	d := draft{Letter: detail.Letter, Text: strings.ReplaceAll(r.PostFormValue("value"), "\r\n", "\n"), Hex: r.PostForm.Has("hex")}
	if d.Version, err = strconv.ParseInt(r.PostFormValue("version"), 10, 64); err != nil {
		return admin.InputError("the form does not say which version of the letter was edited")
	}
	value, err := d.value()
	switch {
	case err != nil:
	case r.PostForm.Has("preview"):
		d.Previewed = true
		d.Diff, err = diffPayloads(detail.Value, value)
	default:
		edit := admin.EditRequest{Letter: detail.ID, Version: d.Version, Value: value, Reason: r.PostFormValue("reason")}
		if _, err = r.admin.Edit(r.Context(), r.console.Service, edit); err == nil {
			return r.redirect("/letters/" + detail.ID.String())
		}
	}
	if err != nil {
		d.Problem = err.Error()
		return r.render(statusOf(err), "edit", d.keepingBytes())
	}
	return r.show("edit", d.keepingBytes())
}

func (d draft) keepingBytes() draft {
	if !d.Hex && plaintext.Block(d.Text) != d.Text {
		d.Text, d.Hex = fmt.Sprintf("% x", d.Text), true
	}
	return d
}

func (d draft) value() ([]byte, error) {
	if !d.Hex {
		return []byte(d.Text), nil
	}
	value, err := hex.DecodeString(strings.Join(strings.Fields(d.Text), ""))
	if err != nil {
		return nil, admin.InputError("the payload must be pairs of hexadecimal digits")
	}
	return value, nil
}

func (r *request) review() error {
	letter, err := r.pathID("id")
	if err != nil {
		return err
	}
	edit, err := r.pathID("edit")
	if err != nil {
		return err
	}
	switch reason := r.PostFormValue("reason"); r.PathValue("verdict") {
	case "approve":
		_, err = r.admin.Approve(r.Context(), edit, reason)
	case "reject":
		_, err = r.admin.Reject(r.Context(), edit, reason)
	default:
		err = errNoSuchPage
	}
	if err != nil {
		return err
	}
	return r.redirect("/letters/" + letter.String())
}
