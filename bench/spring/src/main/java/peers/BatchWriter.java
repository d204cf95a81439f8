package peers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.ParameterizedPreparedStatementSetter;
import org.springframework.jdbc.core.PreparedStatementSetter;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/**
 * Reads what a batch needs, decides in memory, and writes with JDBC batches. Ids are looked up first,
 * since rewritten inserts report no row counts; the primary key still decides who is first.
 */
@Component
@Profile("b")
class BatchWriter {
    /** Marks the events that the benchmark wants to fail once. */
    private static final String FLAKY = "~";

    private record Item(ConsumerRecord<?, ?> record, Event event, byte[] content) {}

    private record Account(String merchantId, String currency) {
        static final Comparator<Account> ORDER = Comparator.comparing(Account::merchantId).thenComparing(Account::currency);
    }

    private final JdbcTemplate jdbc;
    private final Optional<Outbox> outbox;
    private final Set<String> failedOnce = ConcurrentHashMap.newKeySet();

    BatchWriter(JdbcTemplate jdbc, Optional<Outbox> outbox) {
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    /** Commits the records before the first that fails, and returns that failure or null. */
    @Transactional
    public BatchListenerFailedException writeUntilFailure(List<ConsumerRecord<byte[], byte[]>> records) {
        BatchListenerFailedException failure = null;
        List<Item> items = new ArrayList<>(records.size());
        for (var record : records) {
            try {
                Event e = Event.decode(record.value());
                if (e != null) {
                    items.add(new Item(record, e, e.content()));
                }
            } catch (Rejected e) {
                failure = new BatchListenerFailedException("undecodable", e, record);
                break;
            }
        }

        Map<String, byte[]> claimed = findClaims(items);
        Map<String, Payment> stored = lockPayments(items.stream().filter(item -> !claimed.containsKey(item.event.id())).toList());
        Map<String, Payment> changed = new HashMap<>(2 * items.size());
        List<Item> claims = new ArrayList<>(items.size());
        List<Event> entries = new ArrayList<>(items.size());
        for (Item item : items) {
            Event e = item.event;
            try {
                byte[] first = claimed.putIfAbsent(e.id(), item.content);
                if (first != null) {
                    if (!Arrays.equals(first, item.content)) {
                        throw new Rejected("the id was first seen with other content");
                    }
                    continue;
                }
                if (e.id().endsWith(FLAKY) && failedOnce.add(e.id())) {
                    throw new IllegalStateException("a passing fault");
                }
                Payment before = changed.getOrDefault(e.paymentId(), stored.get(e.paymentId()));
                Payment after = Payment.settle(before, e);
                claims.add(item);
                if (after != before) {
                    changed.put(after.id(), after);
                    entries.add(e);
                }
            } catch (RuntimeException fault) {
                failure = new BatchListenerFailedException("not applied", fault, item.record);
                break;
            }
        }

        insertClaims(claims);
        savePayments(changed.values(), stored.keySet());
        post(entries);
        return failure;
    }

    private Map<String, byte[]> findClaims(List<Item> items) {
        Map<String, byte[]> claimed = new HashMap<>(2 * items.size());
        if (!items.isEmpty()) {
            jdbc.query("SELECT event_id, content FROM processed_events WHERE event_id = ANY(?) AND group_id = 1",
                    textArray(items, Event::id), row -> {
                        claimed.put(row.getString(1), row.getBytes(2));
                    });
        }
        return claimed;
    }

    private Map<String, Payment> lockPayments(List<Item> items) {
        Map<String, Payment> stored = new HashMap<>();
        if (!items.isEmpty()) {
            jdbc.query(Payment.SELECT + "WHERE payment_id = ANY(?) ORDER BY payment_id FOR NO KEY UPDATE",
                    textArray(items, Event::paymentId), Payment::read).forEach(p -> stored.put(p.id(), p));
        }
        return stored;
    }

    // Rows go in key order, which rules out deadlocks and is kinder to the indexes.
    private void insertClaims(List<Item> claims) {
        claims.sort(Comparator.comparing(item -> item.event.id()));
        batch(Sql.CLAIM, claims, (s, item) -> {
            s.setLong(1, item.record.offset());
            s.setInt(2, item.record.partition());
            s.setBytes(3, item.content);
            s.setString(4, item.event.id());
            s.setString(5, item.event.orderId());
            s.setString(6, item.event.type());
        });
    }

    private void savePayments(Collection<Payment> changed, Set<String> stored) {
        List<Payment> inserts = new ArrayList<>(changed.size());
        List<Payment> updates = new ArrayList<>();
        changed.stream().sorted(Comparator.comparing(Payment::id)).forEach(p -> (stored.contains(p.id()) ? updates : inserts).add(p));
        batch("UPDATE payments SET refunded = ? WHERE payment_id = ?", updates, (s, p) -> {
            s.setLong(1, p.refunded());
            s.setString(2, p.id());
        });
        batch(Sql.PAY, inserts, (s, p) -> {
            s.setString(1, p.id());
            s.setString(2, p.orderId());
            s.setString(3, p.merchantId());
            s.setString(4, p.currency());
            s.setLong(5, p.amount());
            s.setLong(6, p.refunded());
        });
    }

    // Balances come last, since every other batch waits for them.
    private void post(List<Event> entries) {
        batch(Sql.ENTER, entries, (s, e) -> {
            s.setString(1, e.id());
            s.setString(2, e.orderId());
            s.setString(3, e.merchantId());
            s.setString(4, e.currency());
            s.setLong(5, e.signedAmount());
            s.setString(6, e.paymentId());
        });
        outbox.ifPresent(o -> o.add(entries));
        Map<Account, Long> sums = new HashMap<>();
        entries.forEach(e -> sums.merge(new Account(e.merchantId(), e.currency()), e.signedAmount(), Math::addExact));
        batch(Sql.CREDIT, sums.keySet().stream().sorted(Account.ORDER).toList(), (s, account) -> {
            s.setString(1, account.merchantId);
            s.setString(2, account.currency);
            s.setLong(3, sums.get(account));
        });
    }

    private <T> void batch(String sql, List<T> rows, ParameterizedPreparedStatementSetter<T> setter) {
        if (!rows.isEmpty()) {
            jdbc.batchUpdate(sql, rows, rows.size(), setter);
        }
    }

    private static PreparedStatementSetter textArray(List<Item> items, Function<Event, String> field) {
        String[] values = items.stream().map(item -> field.apply(item.event)).toArray(String[]::new);
        return s -> s.setArray(1, s.getConnection().createArrayOf("text", values));
    }
}
