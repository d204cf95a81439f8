//go:build prometheus

package monitoring_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
)

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startServer runs a program on a free loopback port until the test ends, and returns its address.
func startServer(t *testing.T, program string, args ...string) string {
	t.Helper()
	log := &rig.Log{}
	cmd := exec.CommandContext(t.Context(), program, append(args, "--web.listen-address=127.0.0.1:0")...)
	// With no variables it knows of no proxy.
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // It was killed.
		if t.Failed() {
			t.Logf("%s:\n%s", program, log)
		}
	})
	return awaitAddress(t, log, "address")
}

// startAlertmanager runs the shipped configuration with every receiver pointed at the URL.
func startAlertmanager(t *testing.T, receiverURL string) string {
	t.Helper()
	dir, config := t.TempDir(), parseFile[map[string]any](t, "deploy/alertmanager/alertmanager.yml")
	config["route"].(map[string]any)["group_wait"] = "0s"
	for _, receiver := range config["receivers"].([]any) {
		for kind, value := range receiver.(map[string]any) {
			targets, _ := value.([]any)
			for _, target := range targets {
				switch target := target.(map[string]any); kind {
				case "slack_configs":
					target["api_url_file"] = writeFile(t, dir, "slack", receiverURL+"/slack")
				case "pagerduty_configs":
					target["url"], target["routing_key_file"] = receiverURL+"/pagerduty", writeFile(t, dir, "pagerduty", "key")
				case "telegram_configs":
					target["api_url"] = receiverURL + "/telegram"
				default:
					t.Fatalf("this test cannot point %s at loopback", kind)
				}
			}
		}
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	return startServer(t, "prometheus-alertmanager", "--config.file="+writeFile(t, dir, "alertmanager.yml", string(text)),
		"--storage.path="+dir, "--cluster.listen-address=")
}

// startPrometheus runs the shipped rules as they are.
func startPrometheus(t *testing.T, alertmanager string, workers ...instance) string {
	t.Helper()
	var targets []string
	for _, in := range workers {
		targets = append(targets, in.address)
	}
	dir := t.TempDir()
	writeFile(t, dir, "alerts.yml", readFile(t, "deploy/prometheus/alerts.yml"))
	config := writeFile(t, dir, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 1s, external_labels: {repository_url: "http://127.0.0.1/books/"}}
rule_files: [alerts.yml]
alerting: {alertmanagers: [{static_configs: [{targets: ["%s"]}]}]}
scrape_configs: [{job_name: onceward, static_configs: [{targets: ["%s"]}]}]
`, alertmanager, strings.Join(targets, `", "`)))
	return startServer(t, "prometheus", "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--rules.alert.resend-delay=1s")
}

// query returns an expression's values, without those that are not a number.
func query(t *testing.T, prometheus, expression string) (values []string) {
	t.Helper()
	status, body := get(t, "http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(expression))
	if status == http.StatusServiceUnavailable {
		return nil
	}
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		t.Fatalf("%s: %d %s", expression, status, body)
	}
	for _, result := range answer.Data.Result {
		if value := result.Value[1].(string); value != "NaN" {
			values = append(values, value)
		}
	}
	return values
}

func TestPoisonGoesThroughPrometheusToANotification(t *testing.T) {
	notifications := &rig.Log{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		service := strings.Split(r.URL.Path, "/")[1]
		fmt.Fprintln(notifications, service, strings.TrimSpace(string(body)))
		fmt.Fprint(w, cmp.Or(map[string]string{"slack": "ok"}[service], `{"ok":true,"result":{"message_id":1,"chat":{"id":1}}}`))
	}))
	t.Cleanup(receiver.Close)
	t.Cleanup(func() { t.Logf("notifications:\n%s", notifications) })
	awaitNotice := func(service, alert string) {
		t.Helper()
		pattern := regexp.MustCompile(`(?m)^` + service + ` .*` + alert + `.*`)
		testenv.Eventually(t, service+" hears of "+alert, func() bool { return pattern.MatchString(notifications.String()) })
		if notice := pattern.FindString(notifications.String()); !strings.Contains(notice, "/books/docs/alerts.md#"+strings.ToLower(alert)) {
			t.Errorf("no link to the runbook in %s", notice)
		}
	}

	r := rig.New(t, new(bank).domain())
	prometheus := startPrometheus(t, startAlertmanager(t, receiver.URL), start(r), start(r))
	awaitValue := func(expression, want string) {
		t.Helper()
		r.Eventually(expression+" is "+want, func() bool { return strings.Join(query(t, prometheus, expression), ",") == want })
	}
	awaitValue("onceward_events_applied_total", "0,0")
	awaitValue(`ALERTS{alertstate="firing"}`, "")
	poison := func(from, to int) {
		for i := from; i <= to; i++ {
			r.Send(event{ID: fmt.Sprint("poison", i), Fail: testdomain.Permanent})
		}
	}

	r.Send(event{ID: "e1"}, event{ID: "e2", Type: "call"})
	poison(1, 1)
	awaitNotice("slack", "OncewardNewDeadLetter")
	poison(2, 10)
	awaitValue("onceward_dead_letters_open", "10,10")
	for _, rule := range alertRules(t) {
		if firing := query(t, prometheus, rule.Expr); rule.Alert != "OncewardNewDeadLetter" && len(firing) > 0 {
			t.Errorf("ten dead letters set off %s", rule.Alert)
		}
	}
	poison(11, 11)
	for _, service := range []string{"pagerduty", "telegram", "slack"} {
		awaitNotice(service, "OncewardManyDeadLetters")
	}

	t.Run("the alerts use series that exist", func(t *testing.T) {
		for _, rule := range alertRules(t) {
			for _, selector := range regexp.MustCompile(`onceward_\w+(\{.*?\})?`).FindAllString(rule.Expr, -1) {
				if len(query(t, prometheus, selector)) == 0 {
					t.Errorf("%s: there is no %s", rule.Alert, selector)
				}
			}
		}
	})
	t.Run("every query of the dashboard has data", func(t *testing.T) { checkDashboard(t, prometheus) })
}

func checkDashboard(t *testing.T, prometheus string) {
	dashboard := parseFile[struct {
		Templating struct {
			List []struct{ Name, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
	}](t, "deploy/grafana/dashboards/onceward.json")

	var job string
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query); variable.Name == "job" && parts != nil {
			_, body := get(t, "http://"+prometheus+"/api/v1/label/"+parts[2]+"/values?match[]="+parts[1])
			var answer struct{ Data []string }
			if err := json.Unmarshal([]byte(body), &answer); err != nil || len(answer.Data) != 1 {
				t.Fatalf("%s: %s", variable.Query, body)
			}
			job = answer.Data[0]
		}
	}
	variables := strings.NewReplacer("$job", job, "$__rate_interval", "10m")
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			if len(query(t, prometheus, variables.Replace(target.Expr))) == 0 {
				t.Errorf("%s: no data for %s", panel.Title, target.Expr)
			}
		}
	}
}
