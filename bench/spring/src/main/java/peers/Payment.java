package peers;

import java.sql.ResultSet;
import java.sql.SQLException;

/** A row of payments, and the settlement rules. */
record Payment(String id, String orderId, String merchantId, String currency, long amount, long refunded) {
    static final String SELECT = "SELECT payment_id, order_id, merchant_id, currency, amount, refunded FROM payments ";

    static Payment read(ResultSet row, int unused) throws SQLException {
        return new Payment(row.getString(1), row.getString(2), row.getString(3), row.getString(4), row.getLong(5), row.getLong(6));
    }

    /** Returns the payment as the event leaves it: the same object if nothing changes. Null is one not yet made. */
    static Payment settle(Payment p, Event e) {
        if (p == null) {
            if (!e.isPayment()) {
                throw new IllegalStateException("the payment has not arrived");
            }
            return new Payment(e.paymentId(), e.orderId(), e.merchantId(), e.currency(), e.amount(), 0);
        }
        if (!p.merchantId.equals(e.merchantId()) || !p.currency.equals(e.currency())) {
            throw new Rejected("the payment has another merchant or currency");
        }
        if (e.isPayment()) {
            if (!p.orderId.equals(e.orderId()) || p.amount != e.amount()) {
                throw new Rejected("the payment has another order or amount");
            }
            return p;
        }
        if (e.amount() > p.amount - p.refunded) {
            throw new Rejected("the refund is more than what is left");
        }
        return new Payment(p.id, p.orderId, p.merchantId, p.currency, p.amount, p.refunded + e.amount());
    }
}
