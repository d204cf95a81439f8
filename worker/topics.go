package worker

import (
	"slices"
	"strings"
	"time"
)

// Expand fills {topic} and {group} into a topic template.
func (c Config) Expand(template, topic string) string {
	return strings.NewReplacer("{topic}", topic, "{group}", c.Group).Replace(template)
}

// DLQTopicOf names the dead-letter topic of a main topic.
func (c Config) DLQTopicOf(topic string) string { return c.Expand(c.DLQTopic, topic) }

// RetryTopicOf names the topic for the retry that follows so many failures. A replay has none.
func (c Config) RetryTopicOf(topic string, failures int) string {
	name := c.Expand(c.RetryTopic, topic)
	if steps := c.Retry.Schedule; len(steps) > 0 {
		name = strings.ReplaceAll(name, "{delay}", shortDuration(steps[min(max(failures, 1), len(steps))-1]))
	}
	return name
}

// RetryTopicsOf names all retry topics of a main topic.
func (c Config) RetryTopicsOf(topic string) []string {
	var names []string
	for step := range max(len(c.Retry.Schedule), 1) {
		names = append(names, c.RetryTopicOf(topic, step+1))
	}
	return distinct(names)
}

func (c Config) auditTopics() []string {
	if c.AuditTopic == "" {
		return nil
	}
	return []string{strings.ReplaceAll(c.AuditTopic, "{group}", c.Group)}
}

// TopicPlan lists every topic that a worker touches, by role.
type TopicPlan struct {
	Main, Retry, DLQ []string
	// Emitted are the topics that the domain publishes to. One that it also reads is in Main too.
	Emitted []string
	// Audit has one topic, or none.
	Audit []string
}

// All lists each topic of the plan once.
func (p TopicPlan) All() []string {
	return distinct(slices.Concat(p.Main, p.Retry, p.DLQ, p.Emitted, p.Audit))
}

// PlanTopics works out the topics from the settings and the domain's own wishes.
func PlanTopics(c Config, spec Spec) (TopicPlan, error) {
	var own OwnTopics
	if spec.Prepare != nil {
		var err error
		if own, err = spec.Prepare(c); err != nil {
			return TopicPlan{}, err
		}
	}
	c.Topics = distinct(slices.Concat(c.Topics, own.Reads))
	plan := TopicPlan{Main: c.Topics, Emitted: distinct(own.Emits), Audit: c.auditTopics()}
	for _, topic := range plan.Main {
		plan.Retry = append(plan.Retry, c.RetryTopicsOf(topic)...)
		plan.DLQ = append(plan.DLQ, c.DLQTopicOf(topic))
	}
	plan.Retry, plan.DLQ = distinct(plan.Retry), distinct(plan.DLQ)
	return plan, c.validateTopics()
}

// shortDuration writes 2m rather than 2m0s.
func shortDuration(d time.Duration) string {
	s := strings.Replace(d.String(), "µ", "u", 1)
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(s, zero) {
			s = s[:len(s)-2]
		}
	}
	return s
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
