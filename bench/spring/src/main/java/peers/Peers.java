package peers;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.kafka.common.TopicPartition;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.util.backoff.FixedBackOff;

/** The settlement service on Spring Kafka: profile "a" has a record listener, and "b" a batch listener. */
@SpringBootApplication
@EnableScheduling
public class Peers {
    /**
     * One JVM serves many trials, so that it stays warm. A line of tab-separated arguments starts the
     * application and an empty line stops it. Each is answered with a line.
     */
    public static void main(String[] unused) throws IOException {
        PrintStream answers = System.out;
        System.setOut(System.err);
        var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = orders.readLine()) != null; ) {
            try (ConfigurableApplicationContext running = SpringApplication.run(Peers.class, line.split("\t"))) {
                answers.println("started");
                orders.readLine();
            }
            answers.println("stopped");
        }
    }

    @Bean
    DefaultErrorHandler errorHandler(KafkaTemplate<byte[], byte[]> kafka, @Value("${peer.dlq-topic}") String topic,
            @Value("${peer.retry-millis}") long delay, @Value("${peer.retries}") int retries) {
        var recoverer = new DeadLetterPublishingRecoverer(kafka, (record, e) -> new TopicPartition(topic, record.partition()));
        recoverer.setVerifyPartition(false);
        var handler = new DefaultErrorHandler(recoverer, new FixedBackOff(delay, retries));
        handler.addNotRetryableExceptions(Rejected.class, DataIntegrityViolationException.class);
        // Keep the rest of a failed poll in memory instead of fetching it again.
        handler.setSeekAfterError(false);
        handler.setLogLevel(KafkaException.Level.DEBUG);
        return handler;
    }

    @Bean
    ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> containerCustomizer() {
        return container -> {
            // The default would add 100 ms to every failure.
            container.getContainerProperties().setPollTimeoutWhilePaused(Duration.ZERO);
            // processed_events makes a lost offset commit harmless.
            container.getContainerProperties().setSyncCommits(false);
        };
    }
}
