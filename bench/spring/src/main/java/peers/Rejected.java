package peers;

/** A failure that no retry can mend. */
final class Rejected extends RuntimeException {
    Rejected(String message) {
        super(message, null, false, false);
    }
}
