package kafkaconf

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	oauthAdvice  = "use sasl.oauthbearer.method=oidc with sasl.oauthbearer.client.id, sasl.oauthbearer.client.secret and sasl.oauthbearer.token.endpoint.url"
	domainAdvice = "the domain's decoder reads the bytes"
)

// javaRefused are properties of Kafka's Java client without which the connection would not be the one meant.
var javaRefused = properties{
	"ssl.truststore.certificates":        "put the certificates in a file and set ssl.ca.location, or use ssl.ca.pem",
	"ssl.keystore.certificate.chain":     "put the chain in a file and set ssl.certificate.location, or use ssl.certificate.pem",
	"ssl.keystore.key":                   "put the key in a file and set ssl.key.location, or use ssl.key.pem",
	"sasl.login.callback.handler.class":  oauthAdvice,
	"sasl.client.callback.handler.class": "librdkafka loads no classes; use sasl.mechanism=SCRAM-SHA-512 with sasl.username and sasl.password, or " + oauthAdvice,
}

// javaIgnored are those that can be done without, by their name or a prefix that ends in a dot.
var javaIgnored = properties{
	"max.poll.records":        "its equivalent is ONCEWARD_BATCH_SIZE",
	"fetch.max.wait.ms":       "its equivalent is fetch.wait.max.ms",
	"max.request.size":        "its equivalent is message.max.bytes",
	"buffer.memory":           "its equivalent is queue.buffering.max.kbytes",
	"send.buffer.bytes":       "its equivalent is socket.send.buffer.bytes",
	"receive.buffer.bytes":    "its equivalent is socket.receive.buffer.bytes",
	"default.api.timeout.ms":  "its nearest equivalent is socket.timeout.ms",
	"max.block.ms":            "records wait in the outbox",
	"partitioner.class":       "keys are placed as by Java's default partitioner",
	"ssl.protocol":            "OpenSSL agrees on the newest version of TLS",
	"ssl.enabled.protocols":   "OpenSSL agrees on the newest version of TLS",
	"interceptor.classes":     "librdkafka loads no classes",
	"metric.reporters":        "metrics are served at /metrics",
	"key.serializer":          domainAdvice,
	"value.serializer":        domainAdvice,
	"key.deserializer":        domainAdvice,
	"value.deserializer":      domainAdvice,
	"specific.avro.reader":    domainAdvice,
	"schema.registry.":        "a decoder that needs Schema Registry has settings of its own",
	"basic.auth.":             "a decoder that needs Schema Registry has settings of its own",
	"ssl.truststore.password": "ssl.ca.location needs no password",
	"ssl.truststore.type":     "ssl.ca.location is always PEM",
	"ssl.keystore.type":       "ssl.keystore.location is always PKCS #12",
}

// FromJava turns properties that were written for Kafka's Java client into librdkafka's. Each note names
// a property that was translated or left out. One that can be neither is an error that names its equivalent.
// A property in librdkafka's own spelling wins over a translated one. Neither notes nor errors quote a value.
func FromJava(given map[string]string) (own map[string]string, notes []string, err error) {
	own, translated := properties{}, properties{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		equivalents, err := translate(name, given)
		if err != nil {
			return nil, nil, fmt.Errorf("%s is written for Kafka's Java client: %w", name, err)
		}
		switch reason := ignoredBecause(name); {
		case equivalents != nil:
			maps.Copy(translated, equivalents)
			notes = append(notes, fmt.Sprintf("%s is written for Kafka's Java client, and is read as %s",
				name, strings.Join(slices.Sorted(maps.Keys(equivalents)), " and ")))
		case reason != "":
			notes = append(notes, fmt.Sprintf("%s is written for Kafka's Java client, and is left out: %s", name, reason))
		default:
			own[name] = given[name]
		}
	}
	maps.Copy(translated, own)
	return translated, notes, nil
}

func ignoredBecause(name string) string {
	for known, reason := range javaIgnored {
		if name == known || (strings.HasSuffix(known, ".") && strings.HasPrefix(name, known)) {
			return reason
		}
	}
	return ""
}

// translate returns nil for a property that needs no translation.
func translate(name string, given properties) (properties, error) {
	if advice, refused := javaRefused[name]; refused {
		return nil, errors.New(advice)
	}
	switch value := given[name]; name {
	case "sasl.jaas.config":
		return fromJAAS(value)
	case "ssl.truststore.location":
		if storeFormat(value, given["ssl.truststore.type"]) != "PEM" {
			return nil, errors.New("set ssl.ca.location to a PEM file in its place; `keytool -list -rfc -keystore FILE > ca.pem` makes one")
		}
		return properties{"ssl.ca.location": value}, nil
	case "ssl.keystore.location":
		switch storeFormat(value, given["ssl.keystore.type"]) {
		case "PEM":
			return properties{"ssl.certificate.location": value, "ssl.key.location": value}, nil
		case "JKS":
			return nil, errors.New("librdkafka needs PKCS #12 there, or PEM files in ssl.certificate.location and ssl.key.location;" +
				" `keytool -importkeystore -srckeystore FILE -destkeystore client.p12 -deststoretype PKCS12` converts it")
		}
	case "ssl.endpoint.identification.algorithm":
		if value == "" {
			return properties{name: "none"}, nil
		}
	case "partition.assignment.strategy":
		if strings.Contains(value, "Assignor") {
			return nil, errors.New("name the strategy as cooperative-sticky, range or roundrobin")
		}
	}
	return nil, nil
}

// storeFormat goes by the stated type, or else by the file's name.
func storeFormat(path, stated string) string {
	if stated != "" {
		return strings.ToUpper(stated)
	}
	return properties{".jks": "JKS", ".pem": "PEM", ".crt": "PEM"}[strings.ToLower(filepath.Ext(path))]
}

var (
	jaasOption = regexp.MustCompile(`(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// fromJAAS reads the likes of: ScramLoginModule required username="u" password="p";
func fromJAAS(config string) (properties, error) {
	switch {
	case strings.Contains(config, "OAuthBearerLoginModule"):
		return nil, errors.New(oauthAdvice)
	case strings.Contains(config, "Krb5LoginModule"):
		return nil, errors.New("use sasl.kerberos.principal and sasl.kerberos.keytab, with a librdkafka built for Kerberos")
	}
	found := properties{}
	for _, option := range jaasOption.FindAllStringSubmatch(config, -1) {
		name, value := option[1], option[2]
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscape.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		found["sasl."+name] = value
	}
	if len(found) != 2 || found["sasl.username"] == "" || found["sasl.password"] == "" {
		return nil, errors.New("it holds something other than a username and a password; set sasl.username and sasl.password in its place")
	}
	return found, nil
}
