package admin_test

import (
	"strings"
	"testing"

	"example.com/onceward/worker/admin"
)

func TestOperatorsFileAsPeopleSaveIt(t *testing.T) {
	token, line, err := admin.NewToken("on-call", admin.RoleOperator)
	if err != nil || strings.Contains(line, token) {
		t.Fatalf("the line is %q, and the error %v", line, err)
	}
	const plain = "0123456789abcdef"
	file := "# Who may act\r\n\r\n" + line + "  # since March\r\n\tauditor\tViewer " + plain
	utf16 := "\xff\xfe" + strings.Join(strings.Split(file, ""), "\x00") + "\x00"
	for _, saved := range []string{file, "\uFEFF" + file + "\n\n", utf16} {
		operators := must(admin.ParseOperators(strings.NewReader(saved)))
		for given, want := range map[string]admin.Operator{
			token: {Name: "on-call", Role: admin.RoleOperator}, plain: {Name: "auditor", Role: admin.RoleViewer}, "": {}, strings.Fields(line)[2]: {},
		} {
			if got, known := operators.Identify(given); got != want || known != (want.Name != "") {
				t.Errorf("%q is %+v, want %+v", given, got, want)
			}
		}
	}

	for file, want := range map[string]string{
		"# nobody": "names nobody", "a " + plain: "line 1: expected NAME", "a root " + plain: "role must be", "a operator short": "at least 16",
		"a operator sha256:00": "64 hex", line + "\nOn-Call operator " + plain: "line 2: an earlier", line + "\nb operator " + token: "line 2: an earlier",
	} {
		if _, err := admin.ParseOperators(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), plain) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
	for _, name := range []string{"", "two words", "#a", "a\x1b"} {
		if _, _, err := admin.NewToken(name, admin.RoleViewer); err == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
}
