package monitoring_test

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const repository = "../../"

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(repository + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// parseFile reads YAML, or JSON.
func parseFile[T any](t *testing.T, path string) (parsed T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readFile(t, path)), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

type rule struct {
	Alert, Expr string
	Annotations map[string]string
}

func alertRules(t *testing.T) []rule {
	t.Helper()
	return parseFile[struct{ Groups []struct{ Rules []rule } }](t, "deploy/prometheus/alerts.yml").Groups[0].Rules
}

func TestEveryAlertHasARunbookSectionAndIsSeenToFire(t *testing.T) {
	t.Parallel()
	runbook, tests := readFile(t, "docs/alerts.md"), readFile(t, "deploy/prometheus/alerts_test.yml")
	for _, rule := range alertRules(t) {
		link := "docs/alerts.md#" + strings.ToLower(rule.Alert)
		if !strings.HasSuffix(rule.Annotations["runbook_url"], link) || !strings.Contains(runbook, "\n## "+rule.Alert+"\n") {
			t.Errorf("%s should link to a section of its own, %s", rule.Alert, link)
		}
		if !strings.Contains(tests, "runbook_url: "+link+"\n") {
			t.Errorf("no test in alerts_test.yml expects %s", rule.Alert)
		}
	}
}
