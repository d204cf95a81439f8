package idlist_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/onceward/internal/idlist"
)

func read(input io.Reader, options idlist.Options) (ids []string, err error) {
	for id, err := range idlist.Read(input, options) {
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestExportsGiveTheSameIDs(t *testing.T) {
	want := []string{"e1", "/shop é2", "0042"}
	for name, c := range map[string]struct{ text, column string }{
		"lines":            {text: "e1\n/shop é2\n0042"},
		"padded lines":     {text: "\n  e1 \n\n/shop é2\t\n \n0042\n\n"},
		"one column":       {text: "Event ID\n\"e1\"\n\"/shop é2\"\n\"0042\"\n"},
		"one named column": {text: "ref\ne1\n/shop é2\n0042\n", column: "ref"},
		"CSV":              {text: "id,event_id,note\n1,e1,\"a,\nb\"\n2,/shop é2,\n,,\n3, \"0042\",\"\"\"\"\n"},
		"semicolons":       {text: "\"at, UTC\";eventId\n1,5;e1\n2;/shop é2\n3;0042\n"},
		"spreadsheet":      {text: "sep=;\nevent_id;\ne1;\n/shop é2;\n0042;\n;\n"},
		"no header":        {text: "7,e1\n8,/shop é2\n9,0042\n", column: "2"},
		"plain id":         {text: "id,at\ne1,1\n/shop é2,2\n0042,3\n", column: "ID"},
		"joined":           {text: "event_id,at\ne1,1\n\uFEFFevent_id,at\n/shop é2,2\n0042,3\n"},
		"TSV":              {text: "payload\tmessage_id\n{\"a\":1,\"b\":2}\te1\n\"\t/shop é2\n\\N\t0042\n"},
		"psql":             {text: " n | event_id \n---+----------\n 1 | e1\n 2 | /shop é2\n 3 | 0042\n(3 rows)\n\n"},
		"psql, one column": {text: "   ref    \n----------\n e1\n /shop é2\n 0042\n(3 rows)\n"},
		"psql -A":          {text: "event_id|n\ne1|1\n/shop é2|2\n0042|3\n(3 rows)\n"},
		"mysql":            {text: "+----------+\n| ref      |\n+----------+\n| e1       |\n| /shop é2 |\n| 0042     |\n+----------+\n3 rows in set (0.00 sec)\n"},
		"sqlcmd":           {text: "EventId,At\n-------,--\ne1,1\n/shop é2,2\n0042,3\n\n(3 rows affected)\n"},
		"JSON Lines":       {text: "{\"id\":1,\"event_id\":\"e1\"}\n\n{\"event_id\":\"/shop \\u00e92\"}\n{\"event_id\":\"0042\"}\n"},
		"JSON strings":     {text: "[\n \"e1\",\n \"/shop é2\",\n \"0042\"\n]\n"},
		"JSON objects":     {text: `[{"_id":"e1","n":1},{"_id":"/shop é2","n":2},{"_id":"0042","n":3}]`, column: "_id"},
	} {
		windows := strings.ReplaceAll(c.text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for form, text := range map[string]string{"plain": c.text, "Windows": "\uFEFF" + windows, "UTF-16": wide, "gzip": gzipped(c.text)} {
			if got, err := read(strings.NewReader(text), idlist.Options{Column: c.column}); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %q, %v", name, form, got, err)
			}
		}
	}
}

func TestOddIDsStayAsTheyAre(t *testing.T) {
	for text, want := range map[string]string{
		"{6F9619FF-8B86-D011-B42D-00C04FC964FF}\n": "{6F9619FF-8B86-D011-B42D-00C04FC964FF}",
		"[12345678901234567890123]":                "12345678901234567890123",
		"event_id\norder|7,paid\n":                 "order|7,paid",
		"12345678e901\n":                           "12345678e901",
	} {
		if got, err := read(strings.NewReader(text), idlist.Options{}); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	packed := gzipped(strings.Repeat("e1\n", 1000))
	for _, c := range []struct{ text, column, mention string }{
		{text: "id,at\n1,2\n", mention: `["id" "at"] is the id? Give its name`},
		{text: "event_id,message_id\n1,2\n", mention: "--column"},
		{text: "order|1\norder|2\n", mention: "--verbatim"},
		{text: "a,b\n1,2\n", column: "c", mention: `no single column "c"`},
		{text: "a,b\n1,2\n", column: "3", mention: "no column 3"},
		{text: "Processed events\nevent_id,at\ne1,1\n", mention: "title above the header"},
		{text: "event_id,at\ne1,1\ne2\n", mention: "line 3: expected 2 columns"},
		{text: "event_id,at\ne1,\"1\ne2,2\n", mention: "not CSV"},
		{text: "event_id,at\n,1\n", mention: "line 2: the id is empty"},
		{text: "e1\n\\N\n", mention: "line 2: the id is NULL"},
		{text: "e1\n1.23457E+15\n", mention: "spreadsheet"},
		{text: "17.0\n", mention: "spreadsheet"},
		{text: `"caf\u00e9"`, mention: "escapes"},
		{text: "'e1'\n", mention: "quotes"},
		{text: "e1\rE2\r", mention: "carriage return"},
		{text: "caf\xe9\n", mention: "not UTF-8"},
		{text: "\uFEFFcaf\xe9\n", mention: "not UTF-8"},
		{text: "e\x001\x00", mention: "UTF-16"},
		{text: "PK\x03\x04", mention: "save it as CSV"},
		{text: strings.Repeat("x", 513), mention: "513 bytes"},
		{text: "e1\n" + strings.Repeat("x", 33<<20), mention: "line 2: a row is longer"},
		{text: packed[:len(packed)-4], mention: "unexpected EOF"},
		{text: `["e1","e2"`, mention: "JSON entry 3"},
		{text: `{"id":"1","source":"/shop"}`, mention: `fields ["id" "source"]`},
		{text: `{"event_id":null}`, mention: "neither a string"},
	} {
		if _, err := read(strings.NewReader(c.text), idlist.Options{Column: c.column}); err == nil || !strings.Contains(err.Error(), c.mention) {
			t.Errorf("%.60q: want %q, got %v", c.text, c.mention, err)
		}
	}
}

func TestAFailedReadIsNotAnEnd(t *testing.T) {
	broken := errors.New("the disk is gone")
	for _, row := range []string{"e1\n", "e1,1\n", "e1\t1\n", `{"1":"e1"}`} {
		for _, rows := range []int{1, 50_000} {
			input := io.MultiReader(strings.NewReader(strings.Repeat(row, rows)), iotest.ErrReader(broken))
			if _, err := read(input, idlist.Options{Column: "1"}); !errors.Is(err, broken) {
				t.Errorf("%d of %q: %v", rows, row, err)
			}
		}
	}
}

func TestAnyIDSurvivesTheExactFormats(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOfN(rapid.StringMatching(`x[a-z ,;|"'\\{\[é-]{0,8}x`), 1, 20).Draw(t, "ids")
		array, _ := json.Marshal(ids)
		var table strings.Builder
		rows := [][]string{{"n", "event_id"}}
		for _, id := range ids {
			rows = append(rows, []string{"1", id})
		}
		_ = csv.NewWriter(&table).WriteAll(rows)
		for text, verbatim := range map[string]bool{string(array): false, table.String(): false, strings.Join(ids, "\n"): true} {
			if got, err := read(strings.NewReader(text), idlist.Options{Verbatim: verbatim}); err != nil || !slices.Equal(got, ids) {
				t.Fatalf("%q: got %q, %v", text, got, err)
			}
		}
	})
}
