package peers;

/** The statements that both listeners use. */
final class Sql {
    static final String CLAIM = """
            INSERT INTO processed_events (source_offset, processed_at, partition_id, group_id, content, event_id, aggregate_id, event_type)
            VALUES (?, now(), ?, 1, ?, ?, ?, ?)""";
    static final String PAY = "INSERT INTO payments (payment_id, order_id, merchant_id, currency, amount, refunded) VALUES (?, ?, ?, ?, ?, ?)";
    static final String ENTER = "INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id) VALUES (?, ?, ?, ?, ?, ?)";
    static final String CREDIT = """
            INSERT INTO merchant_balances (merchant_id, currency, balance) VALUES (?, ?, ?)
            ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = merchant_balances.balance + excluded.balance""";

    private Sql() {}
}
