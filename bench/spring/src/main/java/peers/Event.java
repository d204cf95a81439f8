package peers;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.nio.charset.StandardCharsets;
import java.util.Currency;
import java.util.Set;
import org.springframework.util.DigestUtils;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.json.JsonMapper;

record Event(@JsonProperty("event_id") String id, String type, @JsonProperty("order_id") String orderId,
        @JsonProperty("payment_id") String paymentId, @JsonProperty("merchant_id") String merchantId,
        Long amount, String currency, Integer version) {

    private static final ObjectReader READER = JsonMapper.builder().build().readerFor(Event.class);
    private static final Set<String> IGNORED = Set.of("order.created", "order.shipped", "order.delivered");

    /** Returns null for a type that is ignored. */
    static Event decode(byte[] value) {
        try {
            Event e = READER.readValue(value);
            if (e.type != null && IGNORED.contains(e.type)) {
                return null;
            }
            if (!(e.isPayment() || "order.refunded".equals(e.type)) || (e.version != null && e.version != 1)) {
                throw new Rejected("unknown type or version");
            }
            if (!(isId(e.id) && isId(e.orderId) && isId(e.paymentId) && isId(e.merchantId) && isId(e.currency))
                    || e.amount == null || e.amount <= 0) {
                throw new Rejected("a field is missing or out of range");
            }
            Currency.getInstance(e.currency);
            return e;
        } catch (JacksonException | IllegalArgumentException e) {
            throw new Rejected(e.getMessage());
        }
    }

    private static boolean isId(String text) {
        return text != null && !text.isEmpty() && text.length() <= 512 && text.indexOf(0) < 0;
    }

    boolean isPayment() {
        return "order.paid".equals(type);
    }

    long signedAmount() {
        return isPayment() ? amount : -amount;
    }

    /** What makes two events with one id the same. */
    byte[] content() {
        String fields = type + '\0' + orderId + '\0' + paymentId + '\0' + merchantId + '\0' + amount + '\0' + currency;
        return DigestUtils.md5Digest(fields.getBytes(StandardCharsets.UTF_8));
    }
}
