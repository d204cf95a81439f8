package peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;
import tools.jackson.databind.ObjectWriter;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;

/** A polling outbox with one settlement.recorded record per ledger entry. */
@Component
@ConditionalOnProperty("peer.outbox-topic")
class Outbox {
    private static final int PAGE = 10_000;

    record Recorded(String type, String eventId, String orderId, String paymentId, String merchantId, long amount, String currency) {}

    private static final ObjectWriter WRITER =
            JsonMapper.builder().propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE).build().writerFor(Recorded.class);

    private final JdbcTemplate jdbc;
    private final TransactionTemplate transactions;
    private final KafkaTemplate<byte[], byte[]> kafka;
    private final String topic;

    Outbox(JdbcTemplate jdbc, TransactionTemplate transactions, KafkaTemplate<byte[], byte[]> kafka, @Value("${peer.outbox-topic}") String topic) {
        this.jdbc = jdbc;
        this.transactions = transactions;
        this.kafka = kafka;
        this.topic = topic;
    }

    /** Runs in the caller's transaction. */
    void add(List<Event> entries) {
        jdbc.batchUpdate("INSERT INTO onceward_outbox (topic, key, value, header_keys, header_values) VALUES (?, ?, ?, '{event-id}', ARRAY[?::bytea])",
                entries, entries.size(), (s, e) -> {
                    s.setString(1, topic);
                    s.setBytes(2, e.orderId().getBytes(UTF_8));
                    s.setBytes(3, WRITER.writeValueAsBytes(new Recorded(
                            "settlement.recorded", e.id(), e.orderId(), e.paymentId(), e.merchantId(), e.signedAmount(), e.currency())));
                    s.setBytes(4, e.id().getBytes(UTF_8));
                });
    }

    @Scheduled(fixedDelay = 10)
    void publish() {
        while (transactions.execute(status -> publishPage()) == PAGE) {
            // A full page means that more are waiting.
        }
    }

    // The rows are gone only if the transaction commits, which is after Kafka has confirmed them.
    private int publishPage() {
        List<CompletableFuture<?>> sent = new ArrayList<>();
        jdbc.query("""
                WITH taken AS (
                    DELETE FROM onceward_outbox
                    WHERE ctid = ANY(ARRAY(SELECT ctid FROM onceward_outbox WHERE topic = ? ORDER BY due_at, id LIMIT ?))
                    RETURNING id, key, value, header_values[1] AS event_id)
                SELECT key, value, event_id FROM taken ORDER BY id""", row -> {
                    var record = new ProducerRecord<>(topic, row.getBytes(1), row.getBytes(2));
                    record.headers().add("event-id", row.getBytes(3));
                    sent.add(kafka.send(record));
                }, topic, PAGE);
        kafka.flush();
        sent.forEach(CompletableFuture::join);
        return sent.size();
    }
}
