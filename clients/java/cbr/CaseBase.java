package cbr;

import ai.onnxruntime.*;
import com.google.gson.*;
import java.nio.FloatBuffer;
import java.util.*;

/** Asks a case base that `cbr export -o x.onnx` wrote. docs/shipping.md describes the model. */
public final class CaseBase implements AutoCloseable {
  public record Match(String id, int row, float score, Map<String, Float> contributions) {}

  /** The solution is null where there is no advice. */
  public record Answer(List<Match> matches, float[] advice, Object solution) {}

  private static final class About {
    int format, columns;
    String advice;
    boolean case_sensitive;
    double[] reward_range;
    List<Feature> features;
    List<String> ids;
    List<Object> solutions;
    List<Float[]> cases, experience;
  }

  private static final Gson GSON = new GsonBuilder().setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE).create();
  private final OrtEnvironment runtime = OrtEnvironment.getEnvironment();
  private final OrtSession session;
  private final About about;
  private final Feature solutions = new Feature();

  /** `saved` is what `save` gave, or null to start from the model's own metadata. */
  public CaseBase(String path, String saved) throws OrtException {
    session = runtime.createSession(path);
    about = GSON.fromJson(saved != null ? saved : session.getMetadata().getCustomMetadata().get("cbr"), About.class);
    if (about == null || about.format != 1) throw new IllegalArgumentException("This client reads cbr's format 1.");
    solutions.categories = about.solutions;
    solutions.case_sensitive = about.case_sensitive;
  }

  /** A record as a row of the model. Fields that are no feature of it are passed over. */
  public float[] encode(Map<String, ?> record, boolean grow) {
    float[] row = new float[about.columns];
    Arrays.fill(row, Float.NaN);
    for (Feature feature : about.features) feature.encode(record, row, grow);
    return row;
  }

  /** The nearest cases, and the advice among the legal solutions; among all for null. */
  public Answer ask(Map<String, ?> query, Collection<?> among) throws OrtException {
    List<?> options = List.copyOf(among == null ? about.solutions : among);
    boolean chooses = session.getInputNames().contains("legal");
    if (!options.isEmpty() && !chooses) throw new IllegalArgumentException("This model cannot choose among options, for its solution is no category.");
    var allowed = options.stream().map(x -> solutions.index(x, about.cases != null)).toList();
    float[] row = encode(query, false), legal = new float[Math.max(1, about.solutions.size())];
    if (about.features.stream().allMatch(x -> Float.isNaN(row[x.at])) && query.values().stream().anyMatch(x -> x != null && !(x instanceof Map))) {
      throw new IllegalArgumentException("The query has none of the features " + about.features.stream().map(x -> x.name).toList() + ".");
    }
    for (int at : allowed) if (at >= 0) legal[at] = 1;
    Map<String, OnnxTensor> feed = new HashMap<>(Map.of("query", OnnxTensor.createTensor(runtime, new float[][] {row})));
    if (chooses) feed.put("legal", OnnxTensor.createTensor(runtime, new float[][] {legal}));
    if (about.cases != null) feed.putAll(Map.of("cases", tensor(about.cases, about.columns), "experience", tensor(about.experience, 4)));
    try (var out = session.run(feed)) {
      long[] rows = ((long[][]) out.get(0).getValue())[0];
      float[] scores = ((float[][]) out.get(1).getValue())[0];
      float[][] parts = ((float[][][]) out.get(2).getValue())[0];
      List<Match> matches = new ArrayList<>();
      for (int place = 0; place < rows.length && rows[place] >= 0; place++) {
        Map<String, Float> named = new LinkedHashMap<>();
        for (int at = 0; at < about.features.size(); at++) named.put(about.features.get(at).name, parts[place][at]);
        matches.add(new Match(about.ids.get((int) rows[place]), (int) rows[place], scores[place], named));
      }
      float[] advice = about.advice == null ? new float[0] : ((float[][]) out.get(3).getValue())[0];
      return new Answer(matches, advice, about.advice == null ? null : solution(advice, legal, options, allowed.indexOf(-1)));
    } finally {
      feed.values().forEach(OnnxTensor::close);
    }
  }

  /** As in the engine, an option without cases is tried if there is no other, or all others lose. */
  private Object solution(float[] advice, float[] legal, List<?> options, int unknown) {
    if (about.advice.equals("estimate")) return Float.isNaN(advice[0]) ? null : advice[0];
    int best = 0;
    for (int at = 1; at < advice.length; at++) if (advice[at] > advice[best]) best = at;
    boolean rated = about.advice.equals("reward") && (about.cases == null || about.experience.stream().anyMatch(x -> x[0] != null && x[3] > 0));
    boolean tried = about.cases == null ? options.stream().anyMatch(x -> solutions.index(x, false) >= 0)
        : about.experience.stream().anyMatch(x -> x[0] != null && legal[x[0].intValue()] > 0);
    if (!tried) return options.isEmpty() ? null : options.get(0);
    if (advice[best] <= (rated ? (float) about.reward_range[0] : 0)) return null;
    if (rated && unknown >= 0 && advice[best] < (about.reward_range[0] + about.reward_range[1]) / 2) return options.get(unknown);
    return about.solutions.get(best);
  }

  private OnnxTensor tensor(List<Float[]> rows, int width) throws OrtException {
    FloatBuffer numbers = FloatBuffer.allocate(rows.size() * width);
    for (Float[] row : rows) for (Float x : row) numbers.put(x == null ? Float.NaN : x);
    return OnnxTensor.createTensor(runtime, numbers.flip(), new long[] {rows.size(), width});
  }

  /** Adds a case to a model that learns. The solution and the reward may be null. */
  public void learn(String id, Map<String, ?> record, Object solution, Double reward) {
    if (about.cases == null) throw new IllegalStateException("This model cannot learn. Export it with --learning.");
    if (about.ids.contains(id)) throw new IllegalArgumentException("The id " + id + " is taken. Give each case its own.");
    double worst = about.reward_range[0], best = about.reward_range[1], won = reward == null ? 0 : (reward - worst) / (best - worst);
    if (!(won >= 0 && won <= 1)) throw new IllegalArgumentException("The reward is " + reward + ", not from " + worst + " to " + best + ".");
    float[] row = encode(record, true);
    Float[] held = new Float[row.length];
    Arrays.setAll(held, at -> Float.isNaN(row[at]) ? null : row[at]);
    Float index = solution == null ? null : (float) ("estimate".equals(about.advice) ? Feature.number(solution) : solutions.index(solution, true));
    about.cases.add(held);
    about.experience.add(new Float[] {index, 1f, (float) won, reward == null ? 0f : 1f});
    about.ids.add(id);
  }

  /** The metadata with all that has been learned, as JSON. */
  public String save() {
    return GSON.toJson(about);
  }

  @Override
  public void close() throws OrtException {
    session.close();
  }
}
