package peers;

import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Profile;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.stereotype.Component;

/** Peer B: one transaction per poll. It commits what comes before a bad record, and names that to the error handler. */
@Component
@Profile("b")
class BatchListener {
    private static final int AFTER_FAILURE = 64;
    private static final int UNLIMITED = 1 << 20;

    private final BatchWriter writer;
    // The rest of a poll comes back after each failure. Small steps save reading all of it every time.
    private final ThreadLocal<Integer> step = ThreadLocal.withInitial(() -> UNLIMITED);

    BatchListener(BatchWriter writer) {
        this.writer = writer;
    }

    @KafkaListener(topics = "${peer.topic}")
    public void settle(List<ConsumerRecord<byte[], byte[]>> records) {
        for (int from = 0, to; from < records.size(); from = to) {
            int size = step.get();
            to = Math.min(from + size, records.size());
            step.set(AFTER_FAILURE);
            write(records.subList(from, to));
            step.set(Math.min(2 * size, UNLIMITED));
        }
    }

    private void write(List<ConsumerRecord<byte[], byte[]>> records) {
        BatchListenerFailedException failure;
        try {
            failure = writer.writeUntilFailure(records);
        } catch (DataIntegrityViolationException e) {
            if (records.size() == 1) {
                // A key that another consumer stored first is found on the next try.
                Exception cause = e instanceof DuplicateKeyException ? new IllegalStateException(e.getMessage()) : e;
                throw new BatchListenerFailedException("refused by the database", cause, records.get(0));
            }
            write(records.subList(0, records.size() / 2));
            write(records.subList(records.size() / 2, records.size()));
            return;
        }
        if (failure != null) {
            throw failure;
        }
    }
}
