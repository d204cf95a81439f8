package devstack

import (
	"fmt"
	"maps"
)

// SecureAddrs returns the first node's listeners under KafkaOptions.Certificates: one
// that takes SCRAM over TLS, and one that takes a client's certificate.
func (k *Kafka) SecureAddrs() (scram, mutualTLS string) { return k.secureAddrs(0) }

func (k *Kafka) secureAddrs(node int) (scram, mutualTLS string) {
	return address(k.securePorts[2*node]), address(k.securePorts[2*node+1])
}

func (k *Kafka) secure(node int, settings map[string]string, certificates *Certificates) {
	scram, mutualTLS := k.secureAddrs(node)
	listeners := fmt.Sprintf(",SASL_SSL://%s,SSL://%s", scram, mutualTLS)
	settings["listeners"] += listeners
	settings["advertised.listeners"] += listeners
	settings["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL,SSL:SSL"

	const login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	maps.Copy(settings, map[string]string{
		"ssl.keystore.type":              "PEM",
		"ssl.keystore.certificate.chain": certificates.Server.Certificate,
		"ssl.keystore.key":               certificates.Server.Key,
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.certificates":    certificates.Authority,

		"listener.name.ssl.ssl.client.auth": "required",

		"sasl.enabled.mechanisms":                               "SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": login,
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
	})
}
