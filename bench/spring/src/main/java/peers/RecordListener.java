package peers;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Arrays;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Profile;
import org.springframework.dao.support.DataAccessUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** Peer A: one transaction per record. */
@Component
@Profile("a")
class RecordListener {
    private final JdbcTemplate jdbc;
    private final String partnerUrl;
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    RecordListener(JdbcTemplate jdbc, @Value("${peer.partner-url:}") String partnerUrl) {
        this.jdbc = jdbc;
        this.partnerUrl = partnerUrl;
    }

    @KafkaListener(topics = "${peer.topic}")
    @Transactional(rollbackFor = Exception.class)
    public void settle(ConsumerRecord<byte[], byte[]> record) throws IOException, InterruptedException {
        Event e = Event.decode(record.value());
        if (e == null || !claim(record, e)) {
            return;
        }
        if (!partnerUrl.isEmpty()) {
            call(e);
        }
        int changed = e.isPayment()
                ? jdbc.update(Sql.PAY + " ON CONFLICT DO NOTHING", e.paymentId(), e.orderId(), e.merchantId(), e.currency(), e.amount(), 0L)
                : jdbc.update("""
                        UPDATE payments SET refunded = refunded + ?
                        WHERE payment_id = ? AND merchant_id = ? AND currency = ? AND amount - refunded >= ?""",
                        e.amount(), e.paymentId(), e.merchantId(), e.currency(), e.amount());
        if (changed == 0) {
            Payment known = DataAccessUtils.singleResult(jdbc.query(Payment.SELECT + "WHERE payment_id = ?", Payment::read, e.paymentId()));
            if (Payment.settle(known, e) != known) {
                throw new IllegalStateException("the payment arrived just now");
            }
            return;
        }
        jdbc.update(Sql.ENTER, e.id(), e.orderId(), e.merchantId(), e.currency(), e.signedAmount(), e.paymentId());
        jdbc.update(Sql.CREDIT, e.merchantId(), e.currency(), e.signedAmount());
    }

    private boolean claim(ConsumerRecord<?, ?> record, Event e) {
        byte[] content = e.content();
        if (jdbc.update(Sql.CLAIM + " ON CONFLICT DO NOTHING", record.offset(), record.partition(), content, e.id(), e.orderId(), e.type()) == 1) {
            return true;
        }
        byte[] first = jdbc.queryForObject("SELECT content FROM processed_events WHERE event_id = ? AND group_id = 1", byte[].class, e.id());
        if (!Arrays.equals(first, content)) {
            throw new Rejected("the id was first seen with other content");
        }
        return false;
    }

    private void call(Event e) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(partnerUrl + "/" + e.id())).POST(HttpRequest.BodyPublishers.noBody()).build();
        int status = http.send(request, HttpResponse.BodyHandlers.discarding()).statusCode();
        if (status != 200) {
            throw new IOException("the partner answered " + status);
        }
    }
}
