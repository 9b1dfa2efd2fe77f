package cbr;

import static cbr.Values.invalid;

import ai.onnxruntime.*;
import java.nio.FloatBuffer;
import java.util.*;
import java.util.function.DoubleSupplier;

/**
 * Asks a case base that `cbr export -o x.onnx` wrote. docs/clients.md is the manual.
 *
 * <p>The model makes every decision. This client encodes, runs and decodes. While one thread
 * learns, no other may use it.
 */
public final class CaseBase implements AutoCloseable {
  public record Match(String id, int row, float score, Map<String, Float> contributions) {}

  /** `advice` has a figure for each of `options`. What the model does not give is null. */
  public record Answer(
      List<Match> matches,
      float[] advice,
      Object solution,
      Double confidence,
      Double novelty,
      Double propensity,
      String rule,
      List<Object> options) {}

  private static final OrtEnvironment RUNTIME = OrtEnvironment.getEnvironment();
  private final OrtSession session;
  private final DoubleSupplier random;
  private final About about;
  private final Encoder encoder;
  private final Memory memory;

  /** `saved` is what `save` gave, or null to start from the model's own metadata. */
  public CaseBase(String path, String saved) throws OrtException {
    this(path, saved, Math::random);
  }

  /** `random` gives numbers from 0 to below 1, such as `new Random(7)::nextDouble`. */
  public CaseBase(String path, String saved, DoubleSupplier random) throws OrtException {
    this(RUNTIME.createSession(path), saved, random);
  }

  /** From the model's bytes, as when it is a resource in a jar. */
  public CaseBase(byte[] model, String saved, DoubleSupplier random) throws OrtException {
    this(RUNTIME.createSession(model), saved, random);
  }

  private CaseBase(OrtSession session, String saved, DoubleSupplier random) throws OrtException {
    this.session = session;
    this.random = random;
    try {
      String own = session.getMetadata().getCustomMetadata().get("cbr");
      about = About.of(saved != null ? saved : own);
      boolean lacksChoice = about.advice != null && !session.getOutputNames().contains("choice");
      if (about.record == null || lacksChoice) {
        throw invalid("The model or its metadata is from an older cbr. Export it again.");
      }
    } catch (RuntimeException error) {
      session.close();
      throw error;
    }
    encoder = new Encoder(about);
    memory = about.cases == null ? null : new Memory(about, encoder);
  }

  /** A record as a row of the model. Fields that the model does not read are passed over. */
  public float[] encode(Map<String, ?> record) {
    return encoder.row(record, false);
  }

  /** The nearest cases, and the advice among the legal options; among all, for null. */
  public Answer ask(Map<String, ?> query, Collection<?> among) throws OrtException {
    return ask(query, among, 0);
  }

  /** `explore`, from 0 to 1, is the chance of choosing by Thompson sampling. */
  public Answer ask(Map<String, ?> query, Collection<?> among, double explore)
      throws OrtException {
    float[] row = queryRow(query);
    Encoder.Legal legal = encoder.legal(among);
    List<Object> options = legal.options();
    boolean chooses = session.getInputNames().contains("legal");
    if (!chooses && (!options.isEmpty() || explore != 0)) {
      throw invalid("This model cannot choose among options: its solution is no category.");
    }

    Map<String, OnnxTensor> feed = new HashMap<>();
    try {
      feed.put("query", oneRow(chooses ? withExploration(row, explore) : row));
      if (chooses) feed.put("legal", oneRow(options.isEmpty() ? new float[1] : legal.columns()));
      if (memory != null) {
        feed.put("cases", rows(memory.cases(), about.columns));
        feed.put("experience", rows(memory.experience(), Memory.EXPERIENCE_WIDTH));
      }
      try (OrtSession.Result outputs = session.run(feed)) {
        return answer(outputs, options, chooses);
      }
    } finally {
      feed.values().forEach(OnnxTensor::close);
    }
  }

  /** Adds a case to a model that learns. The solution and the reward may be null. */
  public void learn(String id, Map<String, ?> record, Object solution, Double reward) {
    learn(id, record, solution, reward, null);
  }

  /**
   * `propensity` is that of the answer that was acted on. Past the model's capacity, the oldest
   * learned case is dropped. A call that throws changes nothing.
   */
  public void learn(
      String id, Map<String, ?> record, Object solution, Double reward, Double propensity) {
    needMemory();
    if (record == null) throw invalid("The record is null, not a map of fields and their values.");
    Double known = (Double) Values.plain(reward);
    memory.learn(id, record, Values.plain(solution), known, propensity);
  }

  /** The metadata with all that has been learned, as JSON. */
  public String save() {
    return about.toJson();
  }

  /** What has been learned, oldest first, as JSON Lines that `cbr add` reads. */
  public String jsonLines() {
    needMemory();
    StringBuilder lines = new StringBuilder();
    for (var record : about.learned) lines.append(About.GSON.toJson(record)).append('\n');
    return lines.toString();
  }

  @Override
  public void close() throws OrtException {
    session.close();
  }

  private void needMemory() {
    if (memory == null) {
      throw new IllegalStateException("This model cannot learn. Export it with --learning.");
    }
  }

  private float[] queryRow(Map<String, ?> query) {
    if (query == null) throw invalid("The query is null, not a map of fields and their values.");
    float[] row = encode(query);
    if (encoder.fields.stream().anyMatch(field -> !Float.isNaN(row[field.at]))) return row;
    for (Object value : query.values()) {
      if (Values.plain(value) != null && !(value instanceof Map || value instanceof Collection)) {
        List<String> names = about.features.stream().map(feature -> feature.name).toList();
        throw invalid("The query has none of the features " + String.join(", ", names) + ".");
      }
    }
    return row;
  }

  /** Adds the last two columns of a query. Only a question that explores draws a random number. */
  private float[] withExploration(float[] row, double explore) {
    if (!(explore >= 0 && explore <= 1)) {
      throw invalid("explore is " + explore + ", not a number from 0 to 1.");
    }
    double draw = explore > 0 ? random.getAsDouble() : 0;
    if (!(draw >= 0 && draw < 1)) {
      throw invalid("random gave " + draw + ", not a number from 0 to below 1.");
    }
    float[] longer = Arrays.copyOf(row, row.length + 2);
    longer[row.length] = (float) explore;
    longer[row.length + 1] = Math.min((float) draw, Math.nextDown(1f)); // It may round up to 1.
    return longer;
  }

  private static OnnxTensor oneRow(float[] numbers) throws OrtException {
    return rows(numbers, numbers.length);
  }

  private static OnnxTensor rows(float[] numbers, int width) throws OrtException {
    long[] shape = {numbers.length / width, width};
    return OnnxTensor.createTensor(RUNTIME, FloatBuffer.wrap(numbers), shape);
  }

  private Answer answer(OrtSession.Result outputs, List<Object> options, boolean chooses)
      throws OrtException {
    float[] advice = output(outputs, "advice") instanceof float[][] all ? all[0] : new float[0];
    Object solution = null;
    if (chooses) {
      solution = item(options, output(outputs, "choice"));
      advice = Arrays.copyOf(advice, options.size());
    } else if (advice.length > 0 && !Float.isNaN(advice[0])) {
      solution = advice[0];
    }
    return new Answer(
        matches(outputs),
        advice,
        solution,
        single(output(outputs, "confidence")),
        single(output(outputs, "novelty")),
        solution == null ? null : single(output(outputs, "propensity")),
        item(about.rules, output(outputs, "rule")),
        options);
  }

  /** Null if the model has no such output. */
  private static Object output(OrtSession.Result outputs, String name) throws OrtException {
    Optional<OnnxValue> found = outputs.get(name);
    return found.isPresent() ? found.get().getValue() : null;
  }

  private static Double single(Object output) {
    return output instanceof float[] numbers ? (Double) Values.plain(numbers[0]) : null;
  }

  /** The item that an output points to, or null for -1. */
  private static <T> T item(List<T> items, Object output) {
    return output instanceof long[] places && places[0] >= 0 ? items.get((int) places[0]) : null;
  }

  private List<Match> matches(OrtSession.Result outputs) throws OrtException {
    long[] rows = ((long[][]) output(outputs, "rows"))[0];
    float[] scores = ((float[][]) output(outputs, "scores"))[0];
    float[][] parts = ((float[][][]) output(outputs, "contributions"))[0];
    List<Match> matches = new ArrayList<>();
    for (int place = 0; place < rows.length && rows[place] >= 0; place++) {
      Map<String, Float> named = new LinkedHashMap<>();
      for (int at = 0; at < about.features.size(); at++) {
        named.put(about.features.get(at).name, parts[place][at]);
      }
      int row = (int) rows[place];
      matches.add(new Match(about.ids.get(row), row, scores[place], named));
    }
    return matches;
  }
}
