package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

const secret = "hunter2Secret"

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWrongUsageGetsOneLineWithoutSecrets(t *testing.T) {
	s := newSite(t)
	const id = "019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57"
	for _, c := range []struct {
		mention string
		args    []string
	}{
		{"ONCEWARD_DATABASE_URL", []string{"run", "--database-url", "postgres://u:" + secret + "@127.0.0.1:port/db"}},
		{"ONCEWARD_DATABASE_URL is not set", []string{"status", "--database-url="}},
		{"ONCEWARD_WORKERS", []string{"run", "--workers", secret}},
		{"ONCEWARD_WORKERS", []string{"run", "--workers", "0"}},
		{"ONCEWARD_RETRY_SCHEDULE", []string{"run", "--retry-schedule", "10s,soon"}},
		{"ONCEWARD_RETRY_MULTIPLIER", []string{"run", "--retry-multiplier", "NaN"}},
		{"ONCEWARD_KEEP_IDS", []string{"run", "--keep-ids", "-3d"}},
		{"ONCEWARD_ORDERING", []string{"run", "--ordering", "loose"}},
		{"ONCEWARD_TOPICS", []string{"setup", "--topics", "a b"}},
		{"ONCEWARD_HTTP_ADDR", []string{"run", "--http-addr", "9464"}},
		{"ONCEWARD_LOG_LEVEL", []string{"run", "--log-level", "loud"}},
		{"no.such.thing", []string{"run", "-X", "no.such.thing=" + secret}},
		{"security.protocol", []string{"status", "-X", "security.protocol=tls", "-X", "sasl.password=" + secret}},
		{"partition.assignment.strategy", []string{"run", "-X", "partition.assignment.strategy=fair"}},
		{"enable.auto.commit", []string{"run", "-X", "enable.auto.commit=true"}},
		{"key=value", []string{"run", "-X", secret}},
		{"ONCEWARD_KAFKA_CONFIG", []string{"run", "--kafka-config", "sasl.password=" + secret}},
		{"entry 2", []string{"run", "--kafka-config", writeFile(t, "sasl.password=abc\n"+secret+"==\n")}},
		{"--nope", []string{"run", "--nope=" + secret}},
		{"did you mean status", []string{"statsu"}},
		{"unknown command", []string{"dlq", "purge"}},
		{"unknown command", []string{"offsets", "mvoe"}},
		{"--from", []string{"setup", "--from", "2026-01-31T09:00:00"}},
		{"--from", []string{"setup", "--from", "17"}},
		{"--partitions", []string{"setup", "--partitions", "-1"}},
		{"one file", []string{"send"}},
		{"--all", []string{"dlq", "replay"}},
		{"--all", []string{"dlq", "replay", "--all", id}},
		{"not the id", []string{"dlq", "replay", "e1"}},
		{"--reason", []string{"dlq", "discard", id, "--reason", " "}},
		{"--reason", []string{"offsets", "move", "--to", "end"}},
		{"--reason", []string{"offsets", "accept-gap"}},
		{"--to", []string{"offsets", "move", "--reason", "r"}},
	} {
		got := s.fails(2, c.mention, c.args...)
		if strings.Count(got.stderr, "\n") != 1 || got.stdout != "" || strings.Contains(got.stderr, secret) {
			t.Errorf("%v printed %q and %q", c.args, got.stdout, got.stderr)
		}
	}
	s.fails(2, "Available Commands")
}

// configOf returns the settings as the domain is given them.
func configOf(s *site, args ...string) (config worker.Config, own string) {
	s.t.Helper()
	domain := testdomain.New(testdomain.Each)
	domain.Settings = []worker.Setting{{Name: "payout-url", Value: &own}}
	domain.Prepare = func(c worker.Config) (worker.OwnTopics, error) {
		config = c
		return worker.OwnTopics{}, nil
	}
	s.service = domain
	s.fails(1, "onceward setup", append([]string{"dlq", "list"}, args...)...)
	return config, own
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	s := newSite(t)
	s.env = map[string]string{
		"DATABASE_URL": s.env["ONCEWARD_DATABASE_URL"], "ONCEWARD_GROUP": "", "ONCEWARD_WORKERS": "3", "ONCEWARD_BATCH_SIZE": "7",
		"ONCEWARD_IGNORE_TYPES": "a, b,", "ONCEWARD_KEEP_IDS": "2d", "ONCEWARD_PAYOUT_URL": "own",
	}
	c, own := configOf(s, "--workers", "5")
	if c.Workers != 5 || c.BatchSize != 7 || c.Group != "testdomain" || c.Topics[0] != "test.events" ||
		strings.Join(c.IgnoreTypes, "|") != "a|b" || c.KeepIDs.Hours() != 48 || own != "own" {
		t.Fatalf("got %+v and %q", c, own)
	}
}

func TestPropertiesFilesAsPeopleSaveThem(t *testing.T) {
	s := newSite(t)
	brokers := s.env["ONCEWARD_BROKERS"]
	delete(s.env, "ONCEWARD_BROKERS")
	plain := "# From the provider\nbootstrap.servers=" + brokers + "\n\nsasl.password = a=b${c}#é \nclient.id=file"
	windows := "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n")
	for _, content := range []string{plain, windows, utf16LE(windows)} {
		s.env["ONCEWARD_KAFKA_CONFIG"] = writeFile(t, content)
		c, _ := configOf(s, "-X", "client.id=a,b")
		if p := c.Kafka.Properties; c.Kafka.Brokers != brokers || len(p) != 2 || p["sasl.password"] != "a=b${c}#é" || p["client.id"] != "a,b" {
			t.Fatalf("%q gave %+v", content, c.Kafka)
		}
	}
	s.env["ONCEWARD_KAFKA_CONFIG"] = writeFile(t, "bootstrap.servers=127.0.0.1:1")
	if c, _ := configOf(s, "--brokers", brokers); c.Kafka.Brokers != brokers || len(c.Kafka.Properties) != 0 {
		t.Fatalf("the file overruled --brokers: %+v", c.Kafka)
	}
}

func utf16LE(text string) string {
	var encoded []byte
	for _, r := range text {
		encoded = append(encoded, byte(r), byte(r>>8))
	}
	return string(encoded)
}
