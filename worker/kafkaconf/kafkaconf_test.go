package kafkaconf_test

import (
	"maps"
	"strings"
	"testing"

	"example.com/onceward/worker/kafkaconf"
)

type properties = map[string]string

const secret = "hunter2"

func TestJavaPropertiesAreTranslatedOrLeftOut(t *testing.T) {
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	for _, c := range []struct {
		given, want properties
		mention     string
	}{
		{
			properties{"sasl.jaas.config": scram + `username="u" password="` + secret + ` x=y;\"\\'";`},
			properties{"sasl.username": "u", "sasl.password": secret + ` x=y;"\'`}, "sasl.password and sasl.username",
		},
		{
			properties{"sasl.jaas.config": "PlainLoginModule   required password = '" + secret + "' username=u;"},
			properties{"sasl.username": "u", "sasl.password": secret}, "sasl.username",
		},
		{
			properties{"sasl.jaas.config": scram + `username="u" password="old";`, "sasl.password": secret},
			properties{"sasl.username": "u", "sasl.password": secret}, "sasl.username",
		},
		{
			properties{"ssl.truststore.location": "ca", "ssl.truststore.type": "pem", "ssl.truststore.password": secret},
			properties{"ssl.ca.location": "ca"}, "read as ssl.ca.location",
		},
		{
			properties{"ssl.keystore.location": "me.pem"},
			properties{"ssl.certificate.location": "me.pem", "ssl.key.location": "me.pem"}, "ssl.key.location",
		},
		{
			properties{"ssl.keystore.location": "me.jks", "ssl.keystore.type": "PKCS12", "ssl.keystore.password": secret},
			properties{"ssl.keystore.location": "me.jks", "ssl.keystore.password": secret}, "ssl.keystore.type",
		},
		{properties{"ssl.endpoint.identification.algorithm": ""}, properties{"ssl.endpoint.identification.algorithm": "none"}, "ssl.endpoint"},
		{properties{"max.poll.records": "5", "basic.auth.user.info": secret}, properties{}, "ONCEWARD_BATCH_SIZE"},
		{properties{"sasl.mechanism": "PLAIN"}, properties{"sasl.mechanism": "PLAIN"}, ""},
	} {
		got, notes, err := kafkaconf.FromJava(c.given)
		said := strings.Join(notes, "\n")
		if err != nil || !maps.Equal(got, c.want) || !strings.Contains(said, c.mention) || strings.Contains(said, secret) {
			t.Errorf("%v gave %v, %q, %v", c.given, got, said, err)
		}
	}
}

func TestJavaPropertiesThatCannotBeTranslatedNameTheirEquivalent(t *testing.T) {
	for _, c := range []struct{ name, value, equivalent string }{
		{"ssl.truststore.location", "client.truststore.jks", "ssl.ca.location"},
		{"ssl.truststore.location", "cacerts", "ssl.ca.location"},
		{"ssl.keystore.location", "client.JKS", "ssl.certificate.location"},
		{"ssl.keystore.key", secret, "ssl.key.location"},
		{"sasl.jaas.config", `OAuthBearerLoginModule required clientSecret="` + secret + `";`, "sasl.oauthbearer.client.secret"},
		{"sasl.jaas.config", "Krb5LoginModule required useKeyTab=true;", "sasl.kerberos.keytab"},
		{"sasl.jaas.config", `ScramLoginModule required username="u" password="` + secret + `" tokenauth="true";`, "sasl.password"},
		{"sasl.jaas.config", `ScramLoginModule required username="u" password="` + secret, "sasl.password"},
		{"sasl.client.callback.handler.class", "software.amazon.msk.auth.iam.IAMClientCallbackHandler", "SCRAM-SHA-512"},
		{"partition.assignment.strategy", "org.apache.kafka.clients.consumer.RangeAssignor", "cooperative-sticky"},
	} {
		_, _, err := kafkaconf.FromJava(properties{c.name: c.value})
		if err == nil || !strings.HasPrefix(err.Error(), c.name) || !strings.Contains(err.Error(), c.equivalent) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s=%s: %v", c.name, c.value, err)
		}
	}
}

func TestAFixedPropertyMayOnlyRepeatItsValue(t *testing.T) {
	for property, allowed := range map[string]bool{
		"acks=all": true, "acks=-1": true, "request.required.acks=all": true, "enable.auto.commit=FALSE": true,
		"acks=1": false, "topic.acks=0": false, "auto.offset.reset=earliest": false, "group.id=": false,
	} {
		name, value, _ := strings.Cut(property, "=")
		if err := (kafkaconf.Settings{Properties: properties{name: value}}).Validate(); (err == nil) != allowed {
			t.Errorf("%s: %v", property, err)
		}
	}
}
