//go:build production

package production_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

// javaFile has the shape of the file that providers offer for Java clients.
const javaFile = `# Connection
bootstrap.servers=%s
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="books" \
    password="%s";
ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.endpoint.identification.algorithm=https
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all

key.deserializer=org.apache.kafka.common.serialization.StringDeserializer
schema.registry.url=https://registry.example.com
basic.auth.credentials.source=USER_INFO
`

const librdkafkaFile = `bootstrap.servers=%s
security.protocol=SASL_SSL
sasl.mechanisms=SCRAM-SHA-256
sasl.username=books
sasl.password=%s
ssl.ca.location=%s
`

// awkwardPassword needs care in a properties file, in JAAS and in SCRAM.
const awkwardPassword = password + " #=;,'${x}"

// secureKafka allows nothing without an ACL, except on its plain listener, which stands for the provider's console.
type secureKafka struct {
	*devstack.Kafka
	console *kafka.AdminClient
}

func startSecureKafka(t *testing.T) secureKafka {
	cluster, err := devstack.StartKafka(t.Context(), devstack.KafkaOptions{Certificates: certificates, Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	k := secureKafka{cluster, must(kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": cluster.Addr()}))}
	t.Cleanup(k.console.Close)
	for _, mechanism := range []kafka.ScramMechanism{kafka.ScramMechanismSHA256, kafka.ScramMechanismSHA512} {
		result, err := k.console.AlterUserScramCredentials(t.Context(), []kafka.UserScramCredentialUpsertion{{
			User: "books", Password: []byte(awkwardPassword), ScramCredentialInfo: kafka.ScramCredentialInfo{Mechanism: mechanism, Iterations: 4096},
		}}, nil)
		if err != nil || result.Errors["books"].Code() != kafka.ErrNoError {
			t.Fatal(result, err)
		}
	}
	return k
}

func (k secureKafka) allow(t *testing.T, user string, kind kafka.ResourceType, name string, operations ...kafka.ACLOperation) {
	t.Helper()
	for _, operation := range operations {
		binding := kafka.ACLBinding{
			Type: kind, Name: name, ResourcePatternType: kafka.ResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kafka.ACLPermissionTypeAllow,
		}
		if results, err := k.console.CreateACLs(t.Context(), kafka.ACLBindings{binding}); err != nil || results[0].Error.Code() != kafka.ErrNoError {
			t.Fatal(results, err)
		}
		testenv.Eventually(t, "the broker has the ACL", func() bool {
			return len(must(k.console.DescribeACLs(t.Context(), binding)).ACLBindings) > 0
		})
	}
}

// shell has a database, a properties file, and just the ACLs that the manual lists for a worker and for setup.
func (k secureKafka) shell(t *testing.T, user, properties string) *shell {
	t.Parallel()
	s := newShell(t)
	s.env["ONCEWARD_DATABASE_URL"], s.env["ONCEWARD_KAFKA_CONFIG"] = testenv.Database(t), writeFile(t, "client.properties", properties)
	const read, write, create = kafka.ACLOperationRead, kafka.ACLOperationWrite, kafka.ACLOperationCreate
	k.allow(t, user, kafka.ResourceGroup, s.group, read)
	k.allow(t, user, kafka.ResourceTopic, s.topic, create, read)
	k.allow(t, user, kafka.ResourceTopic, s.topic+"."+s.group+".retry", create, read, write)
	k.allow(t, user, kafka.ResourceTopic, s.topic+"."+s.group+".dlq", create, write)
	k.allow(t, user, kafka.ResourceTopic, s.group+".audit", create, write)
	k.allow(t, user, kafka.ResourceTopic, s.emitted(), create, write)
	return s
}

// asConsole are the flags that make one command bypass the properties file.
func (k secureKafka) asConsole() []string { return []string{"--kafka-config=", "--brokers", k.Addr()} }

func TestKafkaOverTLS(t *testing.T) {
	t.Parallel()
	k := startSecureKafka(t)
	scram, mutualTLS := k.SecureAddrs()
	ca := writeFile(t, "ca.pem", certificates.Authority)
	client := writeFile(t, "client.pem", certificates.Client.Key+certificates.Client.Certificate)
	keystore := filepath.Join(t.TempDir(), "client.p12")
	command(t, exec.Command("openssl", "pkcs12", "-export", "-in", client, "-out", keystore, "-passout", "pass:"+password))
	withCertificate := fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=SSL\nssl.ca.location=%s\n", mutualTLS, ca)
	withSCRAM := fmt.Sprintf(librdkafkaFile, scram, awkwardPassword, ca)

	for name, c := range map[string]struct{ user, properties string }{
		"SCRAM-SHA-256":             {"books", withSCRAM},
		"SCRAM-SHA-512 for Java":    {"books", strings.ReplaceAll(fmt.Sprintf(javaFile, scram, awkwardPassword, ca), "\n", "\r\n")},
		"a certificate in PEM":      {"CN=client", withCertificate + "ssl.keystore.type=PEM\nssl.keystore.location=" + client},
		"a certificate in PKCS #12": {"CN=client", withCertificate + "ssl.keystore.type=PKCS12\nssl.keystore.location=" + keystore + "\nssl.keystore.password=" + password},
	} {
		t.Run(name, func(t *testing.T) {
			s := k.shell(t, c.user, c.properties)
			s.ok("setup", "--partitions", "2")
			s.start("run")
			s.mainJob(k.asConsole()...)
		})
	}

	t.Run("a cutover", func(t *testing.T) {
		s := k.shell(t, "books", withSCRAM)
		k.allow(t, "books", kafka.ResourceTopic, s.topic, kafka.ACLOperationWrite)
		s.ok("setup", "--partitions", "1", "--database-url", testenv.Database(t))
		s.ok("send", s.eventsFile(testdomain.Event{ID: "committed"}, testdomain.Event{ID: "applied"}, testdomain.Event{ID: "new"}))
		old := must(kafka.NewConsumer(&kafka.ConfigMap{
			"bootstrap.servers": k.Addr(), "group.id": "old", "group.protocol": "consumer", "enable.auto.commit": false, "auto.offset.reset": "earliest",
		}))
		defer old.Close()
		check(t, old.Subscribe(s.topic, nil))
		must(old.CommitMessage(must(old.ReadMessage(90 * time.Second))))

		s.expect(1, "authorization failed", "setup", "--from", "committed:old")
		k.allow(t, "books", kafka.ResourceGroup, "old", kafka.ACLOperationDescribe)
		s.expect(1, "still running", "setup", "--from", "committed:old")
		s.expect(2, "check the group's name", "setup", "--from", "committed")
		check(t, old.Close())
		s.ok("ids", "import", writeFile(t, "ids", "committed\napplied\n"))
		s.ok("setup", "--from", "committed:old")
		s.start("run")
		s.await(admin.Counts{Read: 2, Applied: 1, Duplicate: 1})
	})

	// A worker's log names the cause at once, where a command would first wait for its timeout.
	for cause, properties := range map[string]string{
		"Authentication failed":     fmt.Sprintf(librdkafkaFile, scram, password, ca),
		"certificate verify failed": fmt.Sprintf(librdkafkaFile, scram, awkwardPassword, writeFile(t, "other.pem", strangers.Authority)),
	} {
		t.Run(cause, func(t *testing.T) {
			s := k.shell(t, "books", properties)
			s.ok(append([]string{"setup"}, k.asConsole()...)...)
			logs := s.start("run")
			testenv.Eventually(t, "the log names the cause", func() bool { return strings.Contains(logs.String(), cause) })
			awaitPage(t, logs, "/readyz", "503")
			if strings.Contains(logs.String(), password) {
				t.Error("the log holds the password")
			}
		})
	}
}
